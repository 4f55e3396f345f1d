import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { collectDefaultMetrics, type Metric, Registry } from 'prom-client';
import type { AlertMeasures } from '../model/alert.js';
import { messageOf } from '../model/errors.js';
import type { IntakeHealth } from '../model/intake.js';
import type { KeyedSummary, SummaryKind } from '../model/summary.js';
import type { Database } from '../store/database.js';
import { liveSummaries, type PipelineStanding, pipelineStandings, unattachedCount } from '../store/read/standings.js';
import { foldSummaryChanges } from '../store/write/summaries.js';
import type { Family, Labelled, Labels } from './family.js';
import * as health from './health-families.js';
import {
  ASSET_FAMILIES,
  CHECK_FAMILIES,
  PIPELINE_STANDINGS,
  PIPELINE_TOTALS,
  STEP_FAMILIES,
} from './pipeline-families.js';
import { SeriesOfKind } from './series.js';
import type { MetricsSettings } from './settings.js';

export interface MetricsSources {
  database: Database;
  settings: MetricsSettings;
  logger: Logger;
  intakeHealth(): Promise<IntakeHealth>;
  alertMeasures(): Promise<AlertMeasures>;
}

interface Stored extends Record<SummaryKind, KeyedSummary[]> {
  standings: PipelineStanding[];
  unattached: number;
  alerts: AlertMeasures;
}

/** Half of Prometheus's default timeout: a scrape must still report our own health when the database hangs. */
const DATABASE_PATIENCE_MS = 5000;
const PROCESS_METRICS = ['cpu_seconds_total', 'resident_memory_bytes', 'start_time_seconds'];

/** Returns the function that answers a scrape. */
export function createMetrics(sources: MetricsSources): () => Promise<string> {
  const { settings, logger } = sources;
  const pipelines = new SeriesOfKind(settings.max_pipelines);
  const steps = new SeriesOfKind(settings.max_steps);
  const assets = new SeriesOfKind(settings.max_assets);
  const checks = new SeriesOfKind(settings.max_checks);
  const defaults = new Registry();
  collectDefaultMetrics({ register: defaults, prefix: 'runspan_', eventLoopMonitoringPrecision: 60_000 });

  return async () => {
    const reading = readStored(sources).catch((error) => logger.debug(`A scrape had no database: ${messageOf(error)}`));
    const stored = await Promise.race([reading, sleep(DATABASE_PATIENCE_MS, undefined, { ref: false })]);
    const intake = await sources.intakeHealth();

    const registry = new Registry();
    for (const name of PROCESS_METRICS)
      registry.registerMetric(defaults.getSingleMetric(`runspan_process_${name}`) as Metric);
    add(
      registry,
      health.INTAKE_FAMILIES,
      labelled([intake], () => ({})),
    );
    add(
      registry,
      health.CONSUMER_FAMILIES,
      labelled(intake.consumers, ({ name }) => ({ consumer: name })),
    );
    add(
      registry,
      health.DATABASE_FAMILIES,
      labelled([{ unattached: stored?.unattached }], () => ({})),
    );
    if (!stored) return registry.metrics();

    const ofPipeline = ({ pipeline, environment }: { pipeline: string; environment: string }): Labels => ({
      pipeline,
      environment,
    });
    const totals = pipelines.forScrape(stored.pipeline);
    const shown = new Set(totals.map(({ labels }) => JSON.stringify(labels)));
    add(registry, PIPELINE_TOTALS, totals);
    add(
      registry,
      PIPELINE_STANDINGS,
      labelled(stored.standings, ofPipeline).filter(({ labels }) => shown.has(JSON.stringify(labels))),
    );
    add(registry, STEP_FAMILIES, steps.forScrape(stored.step));
    add(registry, ASSET_FAMILIES, assets.forScrape(stored.asset));
    add(registry, CHECK_FAMILIES, checks.forScrape(stored.check));
    add(registry, health.SCHEDULE_FAMILIES, labelled(stored.alerts.pipelines, ofPipeline));
    add(
      registry,
      health.FRESHNESS_FAMILIES,
      labelled(stored.alerts.assets, ({ asset, environment }) => ({ asset, environment })),
    );
    add(
      registry,
      health.CHANNEL_FAMILIES,
      labelled(stored.alerts.channels, ({ channel }) => ({ channel })),
    );
    return registry.metrics();
  };
}

async function readStored({ database, settings, alertMeasures }: MetricsSources): Promise<Stored> {
  await foldSummaryChanges(database);
  const since = new Date(Date.now() - settings.expire_after);
  const [pipeline, step, asset, check, standings, unattached, alerts] = await Promise.all([
    liveSummaries(database, 'pipeline', since),
    liveSummaries(database, 'step', since),
    liveSummaries(database, 'asset', since),
    liveSummaries(database, 'check', since),
    pipelineStandings(database, since),
    unattachedCount(database),
    alertMeasures(),
  ]);
  return { pipeline, step, asset, check, standings, unattached, alerts };
}

function labelled<Subject>(subjects: readonly Subject[], labelsOf: (subject: Subject) => Labels): Labelled<Subject>[] {
  return subjects.map((subject) => ({ subject, labels: labelsOf(subject) }));
}

/**
 * The values are already summed, so they are handed to the registry as they are. Its Counter and Gauge would hash
 * every label set again, and can confuse two whose values hold commas.
 */
function add<Subject>(
  registry: Registry,
  families: readonly Family<Subject>[],
  subjects: readonly Labelled<Subject>[],
): void {
  for (const { name, type, help, read } of families) {
    const values: object[] = [];
    for (const { subject, labels: sharedLabels } of subjects) {
      const found = read(subject) ?? [];
      if (typeof found === 'number') values.push({ sharedLabels, value: found });
      else
        for (const { labels, value, suffix } of found)
          values.push({ sharedLabels, labels, value, metricName: suffix && name + suffix });
    }
    registry.registerMetric({ name, get: () => ({ name, type, help, values }) } as unknown as Metric);
  }
}
