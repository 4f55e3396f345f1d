import { failureOf } from '../../conventions/dagster/errors.js';
import type { PythonError } from '../../conventions/dagster/record.js';
import { groupBy } from '../../lib/collections.js';
import type { DeclaredPipeline, DeclaredSchedule, SourceProblem } from '../../model/declared.js';
import type { QueueState } from '../../model/orchestrator.js';
import type { Survey } from '../orchestrator.js';
import { type DagsterClient, OR_ERROR, type OrError, orThrow } from './client.js';
import type { LoadedDefinitions } from './definitions.js';
import { CODE_VERSION } from './runs.js';

interface State {
  status: string;
  ticks: { status: string; timestamp: number; error: PythonError | null }[];
}

interface Schedule {
  name: string;
  pipelineName: string;
  cronSchedule: string;
  executionTimezone: string | null;
  state: State;
}

interface Location {
  name: string;
  loaded: PythonError | { repositories: { schedules: Schedule[]; sensors: { name: string; state: State }[] }[] } | null;
}

interface Daemon {
  daemonType: string;
  required: boolean;
  healthy: boolean | null;
  lastHeartbeatTime?: number | null;
}

interface Reply {
  version?: string;
  code: unknown;
  instance?: { daemonHealth: { allDaemonStatuses: Daemon[] } };
  workspace?: OrError<{ locationEntries: Location[] }>;
  queued?: OrError<{ results: { creationTime?: number }[] }>;
}

const QUEUE_PATIENCE_MS = 30 * 60_000;

const SURVEY = `query Survey {
  version
  ${CODE_VERSION}
  instance { daemonHealth { allDaemonStatuses { daemonType required healthy lastHeartbeatTime } } }
  queued: runsOrError(filter: { statuses: [QUEUED] }) { ${OR_ERROR} ... on Runs { results { creationTime } } }
  workspace: workspaceOrError {
    ${OR_ERROR}
    ... on Workspace {
      locationEntries {
        name
        loaded: locationOrLoadError {
          ...error
          ... on RepositoryLocation {
            repositories {
              schedules { name pipelineName cronSchedule executionTimezone state: scheduleState { ...state } }
              sensors { name state: sensorState { ...state } }
            }
          }
        }
      }
    }
  }
}
fragment state on InstigationState {
  status
  ticks(limit: 1, statuses: [SUCCESS, SKIPPED, FAILURE]) { status timestamp error { ...error } }
}
fragment error on PythonError { message className stack errorChain { error { message className stack } } }`;

/** Dagster's own health, what its code declares, and whether it is set to retry runs. */
export async function survey(
  client: DagsterClient,
  definitions: LoadedDefinitions,
  environment: string,
): Promise<Survey & { retriesRuns: boolean }> {
  const { version, code, instance, workspace, queued } = await client.query<Reply>(SURVEY);
  await definitions.refresh(JSON.stringify(code ?? null));
  const daemons = instance?.daemonHealth.allDaemonStatuses ?? [];
  const retriesRuns = daemons.some(({ daemonType, required }) => daemonType === 'EVENT_LOG_CONSUMER' && required);
  const problems = daemonProblems(daemons);
  const pipelines: DeclaredPipeline[] = [];
  for (const { name: project, loaded } of workspace ? orThrow(workspace).locationEntries : []) {
    if (loaded && 'message' in loaded) {
      const title = `Dagster's code location ${project} will not load`;
      problems.push({ key: `location:${project}`, title, detail: failureOf(loaded).error, project });
      continue;
    }
    const schedules = loaded?.repositories.flatMap(({ schedules }) => schedules) ?? [];
    const sensors = loaded?.repositories.flatMap(({ sensors }) => sensors) ?? [];
    problems.push(...tickProblems('schedule', project, schedules), ...tickProblems('sensor', project, sensors));
    for (const [name, ofJob] of groupBy(schedules, ({ pipelineName }) => pipelineName)) {
      const owners = definitions.jobOwners(project, name);
      const schedules = ofJob.flatMap(cronsOf);
      pipelines.push({ kind: 'pipeline', project, name, environment, owners, schedules, skippedAt: lastSkip(ofJob) });
    }
  }
  const queues = queued ? [queueOf(orThrow(queued).results)] : [];
  // A dead daemon is why the queue stands still.
  if (!problems.some(({ key }) => key === 'daemon')) problems.push(...queues.flatMap(queueProblems));
  return {
    version,
    rules: [...pipelines, ...definitions.rules],
    problems,
    queues,
    missing: client.missing(),
    retriesRuns,
  };
}

function queueOf(newestFirst: { creationTime?: number }[]): QueueState {
  const oldest = newestFirst.at(-1)?.creationTime;
  return { name: '', depth: newestFirst.length, oldestAt: oldest && Math.round(oldest * 1000) };
}

/** A backfill's runs wait for long in a queue that moves, so it is the same run at its head that makes a problem. */
function queueProblems({ depth, oldestAt = Infinity }: QueueState): SourceProblem[] {
  if (Date.now() - oldestAt < QUEUE_PATIENCE_MS) return [];
  const detail = `${depth} queued, the oldest since ${new Date(oldestAt).toISOString()}`;
  return [
    { key: `queue:${oldestAt}`, title: "Runs are held up in Dagster's queue", detail, graceMs: QUEUE_PATIENCE_MS },
  ];
}

/** The daemons are threads of one process, and mostly die together, so they make one problem. */
function daemonProblems(daemons: Daemon[]): SourceProblem[] {
  const dead = daemons.filter(({ required, healthy }) => required && healthy === false);
  if (dead.length === 0) return [];
  const last = Math.max(...dead.map(({ lastHeartbeatTime }) => lastHeartbeatTime ?? 0));
  const silence = last > 0 ? `since ${new Date(last * 1000).toISOString()}` : 'ever';
  const detail = `No heartbeat ${silence} from ${dead.map(({ daemonType }) => daemonType).join(', ')}`;
  return [{ key: 'daemon', title: "Dagster's daemon is not running", detail }];
}

function tickProblems(kind: string, project: string, all: { name: string; state: State }[]): SourceProblem[] {
  return all.flatMap(({ name, state: { status, ticks } }) => {
    const [last] = ticks;
    if (status !== 'RUNNING' || last?.status !== 'FAILURE') return [];
    const detail = last.error ? failureOf(last.error).error : undefined;
    return { key: `tick:${project}/${name}`, title: `Dagster's ${kind} ${name} is failing`, detail, project };
  });
}

function cronsOf({ cronSchedule, executionTimezone, state }: Schedule): DeclaredSchedule[] {
  // Several expressions come as Python prints a list.
  const crons = cronSchedule.match(/(?<=[[( ]')[^']+(?=')/g) ?? [cronSchedule];
  return crons.map((cron) => ({ cron, timezone: executionTimezone ?? 'UTC', isRunning: state.status === 'RUNNING' }));
}

function lastSkip(schedules: Schedule[]): number | undefined {
  const skips = schedules.flatMap(({ state }) => state.ticks).filter(({ status }) => status === 'SKIPPED');
  return skips.length > 0 ? Math.round(Math.max(...skips.map(({ timestamp }) => timestamp)) * 1000) : undefined;
}
