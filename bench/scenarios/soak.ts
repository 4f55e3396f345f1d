import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LogRecord, Span } from '../../src/model/telemetry.js';
import { encodeLogs, encodeSpans } from '../../test/support/encode.js';
import { runs } from '../load/runs.js';
import { Template } from '../load/template.js';
import { attributes, type Traffic, trafficFrom } from '../load/traffic.js';
import { drained, saturate } from '../measure/drive.js';
import { anonymousMegabytes } from '../measure/processes.js';
import type { Result } from '../results.js';
import type { Scenario } from '../scenario.js';
import { type Runspan, startRunspan } from '../subjects/runspan.js';
import { using } from '../using.js';

const DAY_SECONDS = 360;
const RUNS_PER_CYCLE = 40;
const CYCLES_PER_HOUR = 15;

interface Reading {
  hour: number;
  disk: number;
  memory: number;
}

/** A log line and a batch event. */
function logsOf({ origin, traceId, spanId, name, end }: Span): LogRecord[] {
  const common = { origin, context: { traceId, spanId }, time: end, severityNumber: 9, severityText: '' };
  return [
    { ...common, eventName: '', body: `${name} has finished`, attributes: attributes({}) },
    { ...common, eventName: 'pipeline.batch', body: null, attributes: attributes({ rows: 500, dt_ms: 12 }) },
  ];
}

function trafficWithLogs(): Traffic {
  const { spans, rows } = runs(RUNS_PER_CYCLE);
  const logs = spans.filter((_, index) => index % 4 === 0).flatMap(logsOf);
  return trafficFrom([new Template('traces', encodeSpans(spans)), new Template('logs', encodeLogs(logs))], rows);
}

async function sendDay(runspan: Runspan, hourMs: number, cyclesPerHour: number): Promise<Reading[]> {
  const traffic = trafficWithLogs();
  const readings: Reading[] = [];
  const start = performance.now();
  for (let cycle = 1; cycle <= 24 * cyclesPerHour; cycle++) {
    await saturate(runspan, { traffic, protocol: 'http', seconds: 0 });
    await drained(runspan);
    const hour = cycle / cyclesPerHour;
    await sleep(Math.max(0, start + hour * hourMs - performance.now()));
    if (!Number.isInteger(hour)) continue;
    const disk = Number.parseInt(execFileSync('du', ['-sm', runspan.server.dataDir], { encoding: 'utf8' }), 10);
    const memory = Math.round(anonymousMegabytes(runspan.server.pid()));
    console.error(
      `  hour ${hour}, after ${Math.round((performance.now() - start) / 1000)} s: ${disk} MB of disk, ${memory} MB of memory`,
    );
    readings.push({ hour, disk, memory });
  }
  return readings;
}

export const soak: Scenario = {
  summary: 'a day of 14,400 runs in six minutes on the embedded database: disk and memory under retention',
  onlyByName: true,
  async run(bench) {
    const hourMs = (DAY_SECONDS * bench.scale * 1000) / 24;
    const hours = (count: number): string => `${Math.round(count * hourMs)}ms`;
    const retention = { logs: hours(1), batches: hours(1), detail: hours(2), runs: hours(4) };
    // Dagster's runs have no end of their own, and a run with no verdict never expires.
    const config = { retention, quiet_window: hours(1) };
    const readings = await using(startRunspan(bench, { embedded: true, config }), (runspan) =>
      sendDay(runspan, hourMs, Math.ceil(CYCLES_PER_HOUR * bench.scale)),
    );
    return (['disk', 'memory'] as const).map((measure): Result => {
      const peak = (from: number): number[] => [
        Math.max(...readings.filter(({ hour }) => hour > from && hour <= from + 8).map((each) => each[measure])),
      ];
      const beside = { name: 'hours 9 to 16', figures: peak(8) };
      return { work: `Peak ${measure} in hours 17 to 24`, unit: 'MB', ours: peak(16), beside, target: { atMost: 1.1 } };
    });
  },
};
