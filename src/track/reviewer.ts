import { type Expectations, HISTORY_RUNS, learn } from '../derive/expectations.js';
import { forecast } from '../derive/verdict.js';
import { groupBy } from '../model/collections.js';
import type { RunShape } from '../model/run.js';
import { isFinal, type Status } from '../model/status.js';
import type { Watch } from '../model/watch.js';
import type { Database, Transaction } from '../store/database.js';
import {
  lockRunsToReview,
  type PipelineKey,
  type Review,
  type RunToReview,
  recentRuns,
  saveReviews,
} from '../store/write/reviews.js';
import { News } from './news.js';
import type { UpdateContext } from './update-groups.js';

const RUNS_PER_TURN = 1000;
/** A full history changes little in this time. A short one is read afresh, since each run adds much to it. */
const REMEMBER_MS = 30_000;

function keyOf({ pipeline, environment }: PipelineKey): string {
  return `${pipeline}\0${environment}`;
}

/** Gives verdicts to runs that have reported none, once they have been silent for long enough. */
export class Reviewer {
  private remembered = new Map<string, Expectations>();
  private forgetAt = 0;

  constructor(
    private readonly database: Database,
    private readonly context: UpdateContext,
  ) {}

  async review(watch: Watch): Promise<void> {
    while (await this.database.transaction((transaction) => this.reviewSome(transaction, watch)));
  }

  private async reviewSome(transaction: Transaction, watch: Watch): Promise<boolean> {
    const runs = await lockRunsToReview(transaction, watch.horizon, RUNS_PER_TURN);
    if (runs.length === 0) return false;
    const usual = await this.expectationsOf(transaction, runs);
    const news = new News();
    await saveReviews(
      transaction,
      runs.map((run) => this.decide(run, usual.get(keyOf(run)) as Expectations, watch, news)),
    );
    await news.publish(transaction, this.context.onEvents);
    return runs.length === RUNS_PER_TURN;
  }

  private decide(run: RunToReview, usual: Expectations, { horizon, outages }: Watch, news: News): Review {
    const { id, heardAt, startedAt, endedAt } = run;
    const announce = (status: Status, statusSource: RunToReview['statusSource']): string =>
      news.runEnded(
        run,
        { status, statusSource, startedAt: +startedAt * 1000, finishedAt: +endedAt * 1000 },
        run.announced,
      );
    // Its end was reported, and it has not turned out to be part of another run.
    if (isFinal(run.status)) return { id, announced: announce(run.status, run.statusSource) };

    const shape: RunShape = JSON.parse(run.shape);
    const verdict = forecast(shape, usual, this.context.settings.quiet_window / 1000);
    const listeningSince = outages[0]?.endedAt.getTime() ?? 0;
    const dueAt = Math.ceil(Math.max(+heardAt, listeningSince) + verdict.silence * 1000);
    if (dueAt > +horizon)
      return { id, announced: run.announced, reviewAt: new Date(Math.min(dueAt, +horizon + 86_400_000)) };

    // A later heartbeat shows that an open run outlived an outage; nothing shows that a missing step did not end in one.
    const atRiskSince = shape.open ? +heardAt : +heardAt - (+endedAt - +startedAt);
    const { status, reason } =
      verdict.status === 'LOST' && listeningSince > atRiskSince
        ? { status: 'UNKNOWN' as const, reason: 'runspan was down while it ran, and may have missed its end' }
        : verdict;
    return { id, status, reason, announced: announce(status, 'inferred') };
  }

  private async expectationsOf(
    transaction: Transaction,
    runs: readonly RunToReview[],
  ): Promise<Map<string, Expectations>> {
    if (Date.now() > this.forgetAt) [this.remembered, this.forgetAt] = [new Map(), Date.now() + REMEMBER_MS];
    const usual = new Map(this.remembered);
    const wanted = new Map(
      runs
        .filter((run) => !usual.has(keyOf(run)))
        .map(({ pipeline, environment }) => [keyOf({ pipeline, environment }), { pipeline, environment }]),
    );
    if (wanted.size === 0) return usual;

    const histories = groupBy(await recentRuns(transaction, [...wanted.values()], HISTORY_RUNS), keyOf);
    for (const key of wanted.keys()) {
      const history = histories.get(key) ?? [];
      const learned = learn(history.map((run) => ({ ...run, shape: JSON.parse(run.shape) })));
      usual.set(key, learned);
      if (history.length === HISTORY_RUNS) this.remembered.set(key, learned);
    }
    return usual;
  }
}
