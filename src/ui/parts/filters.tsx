import { type ReactNode, useEffect, useId, useState } from 'react';
import { Link } from 'wouter';
import { STATUSES } from '../../model/status.js';
import { useApi } from '../data/api.js';
import { setParams, useParams } from '../data/url.js';
import { statusLabel } from './status.js';

const TYPING_PAUSE_MS = 250;
const CHOICES_POLL_MS = 60_000;
const DATE_ONLY = /^\d{4}-\d\d-\d\d$/;

/** A filter keeps its value in the URL parameter `param`. */
interface FilterProps {
  param: string;
  label: string;
}

export function Filters({ children }: { children: ReactNode }): ReactNode {
  const isFiltered = Object.keys(useParams()).length > 0;
  return (
    <search className="filters">
      {children}
      {isFiltered && <Link href={location.pathname}>Clear</Link>}
    </search>
  );
}

export function TextFilter({ param, label, suggestions }: FilterProps & { suggestions?: string[] }): ReactNode {
  const applied = useParams()[param] ?? '';
  const [typed, setTyped] = useState(applied);
  const listId = useId();
  useEffect(() => setTyped((text) => (text.trim() === applied ? text : applied)), [applied]);
  useEffect(() => {
    if (typed.trim() === applied) return;
    const timer = setTimeout(() => setParams({ [param]: typed.trim() || null }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [param, typed, applied]);
  return (
    <>
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        list={suggestions && listId}
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      {suggestions && (
        <datalist id={listId}>
          {suggestions.map((suggestion) => (
            <option key={suggestion} value={suggestion} />
          ))}
        </datalist>
      )}
    </>
  );
}

interface ChoiceProps extends FilterProps {
  /** What choosing nothing is called. */
  any: string;
  choices: [value: string, label: string][];
  /** Names a value that the address gives and `choices` lacks. */
  describe?: (value: string) => string;
}

export function ChoiceFilter({ param, label, any, choices, describe }: ChoiceProps): ReactNode {
  const given = useParams()[param];
  const chosen = given && describe?.(given) === any ? undefined : given;
  const labels = new Map<string | undefined, string>([[undefined, any], ...choices]);
  if (!labels.has(chosen)) labels.set(chosen, chosen ? (describe?.(chosen) ?? chosen) : `No ${label.toLowerCase()}`);
  // Options go by position, since the empty string is a value of its own.
  const values = [...labels.keys()];
  return (
    <select
      aria-label={label}
      value={values.indexOf(chosen)}
      onChange={(event) => setParams({ [param]: values[Number(event.target.value)] })}
    >
      {values.map((value, index) => (
        <option key={String(index)} value={index}>
          {labels.get(value)}
        </option>
      ))}
    </select>
  );
}

export function asChoices(names: string[]): ChoiceProps['choices'] {
  return [...new Set(names)].map((name) => [name, name]);
}

export function StatusFilter(): ReactNode {
  const choices = STATUSES.map((status): [string, string] => [status, statusLabel(status)]);
  return <ChoiceFilter param="status" label="Status" any="Any status" choices={choices} />;
}

/** Offered only where there is something to choose from. */
function NameFilter({
  param,
  label,
}: {
  param: 'pipeline' | 'project' | 'environment' | 'owner' | 'tag';
  label: string;
}): ReactNode {
  const names = useApi('/filters', {}, () => CHOICES_POLL_MS).data?.[`${param}s`] ?? [];
  const chosen = useParams()[param];
  if (names.length === 0 && !chosen) return null;
  return <ChoiceFilter param={param} label={label} any={`All ${param}s`} choices={asChoices(names)} />;
}

export function EnvironmentFilter(): ReactNode {
  return <NameFilter param="environment" label="Environment" />;
}

export function ProjectFilter(): ReactNode {
  return <NameFilter param="project" label="Project" />;
}

export function PipelineFilter(): ReactNode {
  return <NameFilter param="pipeline" label="Pipeline" />;
}

/** The filters that `useScope` reads. */
export function ScopeFilters(): ReactNode {
  return (
    <>
      <ProjectFilter />
      <EnvironmentFilter />
      <NameFilter param="owner" label="Owner" />
      <NameFilter param="tag" label="Tag" />
    </>
  );
}

type TimeParam = 'since' | 'until';

/** As the API takes it. A date with no time is that whole day, on the browser's clock. */
export function useTimeParam(param: TimeParam): string | undefined {
  const text = useParams()[param];
  if (!text || !DATE_ONLY.test(text)) return text;
  const time = new Date(`${text}T00:00`);
  if (param === 'until') time.setDate(time.getDate() + 1);
  return time.toJSON() ?? text;
}

/** With a time, the URL holds an instant, so that a shared link means the same in another time zone. */
export function TimeFilter({ param, label }: { param: TimeParam; label: string }): ReactNode {
  const text = useParams()[param] ?? '';
  const instant = new Date(text);
  const local = new Date(instant.getTime() - instant.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
  const [date = '', time = ''] = DATE_ONLY.test(text) ? [text] : local.split('T');
  const set = (day: string, clock: string): void =>
    setParams({ [param]: day && clock ? new Date(`${day}T${clock}`).toJSON() : day || null });
  return (
    <span className="inline-field">
      <label className="inline-field">
        {label}
        <input type="date" max="9999-12-31" value={date} onChange={(event) => set(event.target.value, time)} />
      </label>
      {date && (
        <input
          type="time"
          aria-label={`${label}, time`}
          value={time}
          onChange={(event) => set(date, event.target.value)}
        />
      )}
    </span>
  );
}

/** A stage that no record has finished matches everything under "but not", as if there were no filter. */
export function StageFilter({ stages, ...filter }: FilterProps & { stages: string[] }): ReactNode {
  const stage = useParams()[filter.param];
  return (
    <>
      <TextFilter {...filter} suggestions={stages} />
      {stage && !stages.includes(stage) && <UnknownStage stage={stage} />}
    </>
  );
}

function UnknownStage({ stage }: { stage: string }): ReactNode {
  const finished = useApi('/records/counts', { completed: stage }).data?.counts;
  return (
    finished?.length === 0 && (
      <span role="alert" className="tone-warn toned">
        No record has a stage “{stage}”.
      </span>
    )
  );
}
