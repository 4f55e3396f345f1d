import './timeline-page.css';
import { ChevronLeft, ChevronRight } from 'lucide-react';
import type { CSSProperties, MouseEvent, ReactNode } from 'react';
import { Link } from 'wouter';
import { navigate } from 'wouter/use-browser-location';
import type { TimelineBar, TimelineRow } from '../../contract/pipelines.js';
import { formatDuration, plural } from '../../lib/format.js';
import { usePages } from '../data/api.js';
import { hereWith, href, pipelineHref, pipelineParams, runHref, setParams, useParams, useScope } from '../data/url.js';
import { moveByArrows } from '../parts/arrow-keys.js';
import { IconButton } from '../parts/buttons.js';
import { ChoiceFilter, Filters, ScopeFilters, TextFilter } from '../parts/filters.js';
import { Loaded } from '../parts/loaded.js';
import { Empty, Page } from '../parts/page.js';
import { statusLabel, toneClass } from '../parts/status.js';
import { ShowMore } from '../parts/table.js';
import { formatTime, Named, Time } from '../parts/values.js';

const HOUR_MS = 3_600_000;
const USUAL_HOURS = 24;
const PERIODS: [string, string][] = [
  ['1', '1 hour'],
  ['6', '6 hours'],
  ['12', '12 hours'],
  ['72', '3 days'],
  ['168', '7 days'],
  ['720', '30 days'],
];
const TICK_MINUTES = [10, 30, 60, 120, 240, 720, 1440, 2880, 7200];
/** Of the period. A shorter wait would be hidden by its run's bar. */
const LEAST_SEEN = 0.001;
/** Of the period. So short a gap can lie inside a bar of several runs, and is drawn over it. */
const BRIEF = 0.01;
const MOST_TICKS = 7;
const DAY = new Intl.DateTimeFormat('en-US', { month: 'short', day: 'numeric' });
const CLOCK = new Intl.DateTimeFormat('en-US', { timeStyle: 'short', hourCycle: 'h23' });

interface Period {
  from: number;
  to: number;
}

type Row = TimelineRow & Period;

export function TimelinePage(): ReactNode {
  const { search, until, hours: given } = useParams();
  const hours = given === undefined ? USUAL_HOURS : Number(given);
  const scope = useScope();
  const pages = usePages('/timeline', { ...scope, search, hours, until }, (reply) =>
    reply.pipelines.map((row): Row => ({ ...row, from: Date.parse(reply.since), to: Date.parse(reply.until) })),
  );
  function move(periods: number): void {
    const end = (until ? Date.parse(until) : Date.now()) + periods * hours * HOUR_MS;
    setParams({ until: end < Date.now() - HOUR_MS / 2 ? new Date(end).toISOString() : null });
  }
  const isFiltered = [search, ...Object.values(scope)].some((value) => value !== undefined);
  const nothingYet = (
    <>
      No pipelines yet. <Link href="/connect">Connect one</Link>.
    </>
  );
  const actions = (
    <>
      {until && (
        <Link className="button" href={hereWith({ until: null })}>
          Now
        </Link>
      )}
      <IconButton icon={ChevronLeft} label="Earlier" onClick={() => move(-1)} />
      <ChoiceFilter
        param="hours"
        label="Period"
        any="24 hours"
        choices={PERIODS}
        describe={(count) => `${count} hours`}
      />
      <IconButton icon={ChevronRight} label="Later" onClick={() => move(1)} />
    </>
  );
  const end = Date.parse(until ?? '') > 0 && (
    <span className="muted">
      up to <Time at={until as string} />
    </span>
  );
  return (
    <Page title="Timeline" beside={end} actions={actions}>
      <Filters>
        <TextFilter param="search" label="Find a pipeline" />
        <ScopeFilters />
      </Filters>
      <div className="card">
        <Loaded query={pages}>
          {(rows) =>
            rows[0] ? (
              <>
                <Lanes rows={rows} period={rows[0]} />
                <ShowMore pages={pages} />
              </>
            ) : (
              <Empty>{isFiltered ? 'No pipeline matches these filters.' : nothingYet}</Empty>
            )
          }
        </Loaded>
      </div>
    </Page>
  );
}

function Lanes({ rows, period }: { rows: Row[]; period: Period }): ReactNode {
  const ticks = ticksOf(period);
  // A pipeline whose rank changes between the reading of two pages is on both.
  const lanes = new Map(rows.map((row) => [pipelineHref(row), row]));
  return (
    <div className="lanes">
      <ul className="key-list" aria-label="Legend">
        <Key mark="mark queued">Queued</Key>
        <Key mark="mark tone-busy">Running</Key>
        <Key mark="mark tone-good">Success</Key>
        <Key mark="mark tone-bad">Failed or lost</Key>
        <Key mark="mark tone-warn">Cancelled</Key>
        <Key mark="mark tone-idle">Skipped or unknown</Key>
        <Key mark="mark missing tone-warn">Due but missing</Key>
      </ul>
      <div className="pipeline-lane axis" aria-hidden="true">
        <div className="track">
          {ticks.map((tick) => (
            <span key={tick} style={{ left: stretch(period, tick, tick).left }}>
              {(CLOCK.format(tick) === '00:00' ? DAY : CLOCK).format(tick)}
            </span>
          ))}
        </div>
      </div>
      <ul aria-label="Pipelines" onClick={followMark} onKeyDown={(event) => moveByArrows(event, '.pipeline-lane')}>
        {[...lanes].map(([link, row]) => (
          <li key={link} className="pipeline-lane">
            <span>
              <Named name={row.pipeline} href={link} project={row.project} environment={row.environment} />{' '}
              {row.source !== 'pipeline' && <span className="muted">{row.source}</span>}
            </span>
            <div className="track">
              {ticks.map((tick) => (
                <i key={tick} style={{ left: stretch(period, tick, tick).left }} />
              ))}
              <Marks row={row} period={period} />
            </div>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** One handler for thousands of marks, which are plain links. A click that asks for a new tab is left to the browser. */
function followMark(event: MouseEvent): void {
  const to = (event.target as Element).closest('a.mark')?.getAttribute('href');
  if (!to || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  navigate(to);
}

function Key({ mark, children }: { mark: string; children: string }): ReactNode {
  return (
    <li>
      <span className={mark} /> {children}
    </li>
  );
}

function Marks({ row, period }: { row: Row; period: Period }): ReactNode {
  const time = (at: string | null): number => (at === null ? period.to : Date.parse(at));
  const link = (to: string, label: string, className: string, from: string, until: string | null): ReactNode => (
    // biome-ignore lint/a11y/useAnchorContent: its aria-label names it.
    <a
      key={`${to} ${from}`}
      href={to}
      className={`mark ${className}`}
      style={stretch(period, time(from), time(until))}
      title={label}
      aria-label={label}
      tabIndex={-1}
    />
  );
  return (
    <>
      {row.cut_at && (
        <span className="muted cut" style={stretch(period, period.from, time(row.cut_at))}>
          Too many runs to show
        </span>
      )}
      {row.bars.map(
        ({ run_id, status, queued_at, started_at }) =>
          queued_at &&
          status !== 'PENDING' &&
          time(started_at) - time(queued_at) > (period.to - period.from) * LEAST_SEEN && (
            <span key={run_id} className="mark queued" style={stretch(period, time(queued_at), time(started_at))} />
          ),
      )}
      {row.bars.map((bar) => {
        const isQueued = bar.status === 'PENDING';
        const from = (isQueued && bar.queued_at) || bar.started_at;
        return link(
          barHref(row, bar),
          describe(bar),
          isQueued ? 'queued' : toneClass(bar.status),
          from,
          bar.finished_at,
        );
      })}
      {row.missing.map(({ due_at, until }) => {
        const next = until ? `no run until ${formatTime(until)}` : 'no run since';
        const label = `Due ${formatTime(due_at)} (${row.schedule}); ${next}`;
        const isBrief = time(until) - time(due_at) < (period.to - period.from) * BRIEF;
        return link(pipelineHref(row), label, `missing tone-warn${isBrief ? ' brief' : ''}`, due_at, until);
      })}
    </>
  );
}

function barHref(row: Row, { run_id, runs, status, started_at, last_started_at }: TimelineBar): string {
  if (runs === 1) return runHref(run_id);
  const until = new Date(Date.parse(last_started_at) + 1).toISOString();
  return href('/runs', { ...pipelineParams(row), status, since: started_at, until });
}

function describe({ runs, status, queued_at, started_at, finished_at }: TimelineBar): string {
  const between = (from: string, to: string): string => formatDuration((Date.parse(to) - Date.parse(from)) / 1000);
  const outcome = status === 'PENDING' ? 'Queued' : statusLabel(status);
  if (runs > 1) return `${outcome}, ${plural(runs, 'run')} from ${formatTime(started_at)}`;
  const waited = status !== 'PENDING' && queued_at && queued_at < started_at && between(queued_at, started_at);
  return [
    outcome,
    formatTime(started_at),
    finished_at && between(started_at, finished_at),
    waited && `queued for ${waited}`,
  ]
    .filter(Boolean)
    .join(', ');
}

function stretch({ from, to }: Period, start: number, end: number): CSSProperties {
  const share = (time: number): number => Math.min(100, Math.max(0, (100 * (time - from)) / (to - from)));
  return { left: `${share(start)}%`, width: `${share(end) - share(start)}%` };
}

/** Round times on the browser's clock, clear of the edges, where their labels would not fit. */
function ticksOf({ from, to }: Period): number[] {
  const minutes = TICK_MINUTES.find((step) => (to - from) / (step * 60_000) <= MOST_TICKS) ?? 7200;
  const midnight = new Date(from).setHours(0, 0, 0, 0);
  const margin = (to - from) * 0.04;
  const ticks = new Set<number>();
  for (let count = 0, tick = midnight; tick < to - margin; count++) {
    if (tick > from + margin) ticks.add(tick);
    tick = new Date(midnight).setMinutes(count * minutes);
  }
  return [...ticks];
}
