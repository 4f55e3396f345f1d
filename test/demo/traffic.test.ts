import { describe, expect, it } from 'vitest';
import { dueAt, HOUR, isSpan, MINUTE } from '../../src/demo/schedule.js';
import { createTraffic } from '../../src/demo/traffic.js';

const NOON = Date.parse('2026-03-04T12:00:00Z');
const texts = (items) => new Set(items.map((item) => JSON.stringify(item)));
const runReports = (items, pipeline) =>
  items.filter(({ attributes }) => attributes['pipeline.kind'] === 'run' && attributes['pipeline.name'] === pipeline);

describe('demo traffic', () => {
  it('never changes a span that an earlier demo sent', () => {
    const spansAt = (now) => createTraffic()(now).filter(isSpan);
    const earlier = new Map(spansAt(NOON).map((span) => [span.spanId, span]));
    const repeated = spansAt(NOON + 5 * HOUR).filter((span) => earlier.has(span.spanId));
    expect(repeated.length).toBeGreaterThan(earlier.size * 0.8);
    expect(repeated).toEqual(repeated.map((span) => earlier.get(span.spanId)));
  });

  it.each([0, 21, 34, 119, 121, 205])(
    'has a failure, a run in progress and nothing to come, %i minutes past noon',
    (minutes) => {
      const now = NOON + minutes * MINUTE;
      const items = createTraffic()(now);
      expect(Math.max(...items.map(dueAt))).toBeLessThanOrEqual(now);
      const shop = runReports(items, 'shop_analytics').filter(
        ({ source }) => source.resource['deployment.environment.name'] === 'production',
      );
      expect(shop.at(-1).attributes['pipeline.status']).toBe('FAILED');
      const training = runReports(items, 'train_recommender');
      expect(training.filter((item) => !isSpan(item)).length).toBeGreaterThan(training.filter(isSpan).length);
    },
  );

  it('goes on in real time, sending nothing twice and finishing the run in progress', () => {
    const traffic = createTraffic();
    const history = traffic(NOON);
    const live = [1, 2, 60, 150].flatMap((minutes) => traffic(NOON + minutes * MINUTE));
    expect(texts([...history, ...live]).size).toBe(history.length + live.length);
    const inProgress = runReports(history, 'train_recommender').findLast((item) => !isSpan(item)).attributes[
      'pipeline.run_id'
    ];
    expect(runReports(live, 'train_recommender').find(isSpan).attributes['pipeline.run_id']).toBe(inProgress);
    expect(runReports(live, 'stream_orders').filter((item) => !isSpan(item))).toHaveLength(150 * 3);
  });
});
