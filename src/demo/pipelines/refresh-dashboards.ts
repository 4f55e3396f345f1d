import { dagsterRun } from '../dagster-run.js';
import { HOUR, type Item, MINUTE, type Schedule, type Slot } from '../schedule.js';

/** A Dagster job whose launcher is not traced. */
export const refreshDashboards: Schedule = {
  name: 'refresh_dashboards',
  every: 4 * HOUR,
  offset: 45 * MINUTE,
  holdBack: 3 * MINUTE,
  run({ start, chance }: Slot): Item[] {
    const extract = {
      'pipeline.asset': 'bi/revenue_extract',
      'pipeline.rows_written': chance.count(8760),
      'pipeline.inputs': ['marts/daily_revenue'],
    };
    const steps = [
      { key: 'build_extract', seconds: chance.around(38), attributes: extract },
      { key: 'render_charts', seconds: chance.around(21), after: ['build_extract'] },
      { key: 'warm_cache', seconds: chance.around(14), after: ['build_extract'] },
      { key: 'publish', seconds: chance.around(5), after: ['render_charts', 'warm_cache'] },
    ];
    const job = { name: 'refresh_dashboards', environment: 'production', steps };
    return dagsterRun(job, start, chance);
  },
};
