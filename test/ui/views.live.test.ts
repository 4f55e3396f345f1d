import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished } from 'vitest';
import { launchBrowser } from '../support/browser.js';
import { startPostgres } from '../support/postgres.js';
import { RECENTLY, runSpans } from '../support/reporting.js';
import { RUNSPAN, startServer } from '../support/server.js';
import { log, pipeline, uuid } from '../support/telemetry.js';
import { expectAccessible } from './accessible.js';
import { CONFIG, LOGS, LONG, SPANS } from './estate.js';

let browser;
let server;
let page;
let errors;

beforeAll(async () => {
  [browser, server] = await Promise.all([launchBrowser(), startServer({ config: CONFIG, embedded: true })]);
  await server.send(SPANS, LOGS);
  expect((await server.cli(['demo', '--endpoint', server.httpUrl])).code).toBe(0);
  await server.settled();
});

afterAll(() => Promise.all([browser?.close(), server?.stop()]));

beforeEach(async () => {
  const viewport = { width: 1400, height: 1000 };
  page = await browser.newPage({ baseURL: server.webUrl, viewport, reducedMotion: 'reduce', timezoneId: 'Asia/Tokyo' });
  errors = [];
  page.on('pageerror', (error) => errors.push(error.message));
});

afterEach(async () => {
  await page.close();
  expect(errors).toEqual([]);
});

const link = (name) => page.getByRole('link', { name, exact: true }).first();
const table = (name) => page.getByRole('table', { name, exact: true });
const node = (text) => page.locator('.graph-node', { hasText: text });
const main = () => page.getByRole('main');
const expectText = (locator, text) => expect.poll(() => locator.innerText()).toContain(text);
const press = async (...keys) => {
  for (const key of keys) await page.keyboard.press(key);
};

describe('on the embedded database', () => {
  it('the timeline shows what was missing, and leads by keyboard to a run and to its pipeline', async () => {
    await page.goto('/timeline');
    await page
      .getByRole('link', { name: /^Due .*15 \*\/2 \* \* \*/ })
      .first()
      .waitFor();
    await page
      .getByRole('link', { name: /^Queued/ })
      .first()
      .waitFor();
    await page.getByLabel('Owner').selectOption('night-shift');
    await expect.poll(() => page.getByRole('link', { name: /^Due / }).count()).toBe(2);
    await expectAccessible(page);
    await link('hourly').focus();
    await press('ArrowRight', 'ArrowRight', 'ArrowRight', 'Enter');
    await page.waitForURL(`/runs/${uuid('hourly 5')}`);
    await page.goBack();
    await link('hourly').click();
    await expectText(page.locator('.facts-row'), 'every 1h');
    await expectText(page.locator('.facts-row'), 'Late');
    await expectText(table('Flakiest steps'), '1 of 5\t1 of 5');
    await expectText(table('Slowest steps'), 'fetch[]');
    await expectAccessible(page);
  });

  it.each([
    ['/timeline?hours=744', 'Period', '744 hours'],
    ['/timeline?hours=24', 'Period', '24 hours'],
    ['/assets/events?depth=7', 'Depth', '7 steps each way'],
  ])('%s shows its choice in the menu, once', async (path, menu, name) => {
    await page.goto(path);
    expect(await page.getByLabel(menu).locator('option:checked').textContent()).toBe(name);
    expect(await page.getByLabel(menu).getByText(name, { exact: true }).count()).toBe(1);
  });

  it("an asset's partitions are walked by keyboard, beside its backfill's progress", async () => {
    await page.goto('/assets/events');
    await link('2026-03-03: Missing').waitFor();
    await expectText(page.locator('.backfills'), '6 partitions: 4 done, 1 failed, 1 queued');
    await link('2026-03-06: Loaded').focus();
    await press('ArrowLeft', 'ArrowLeft', 'Enter');
    await page.waitForURL('/assets/events?partition=2026-03-04');
    await expect
      .poll(() => table('Loads').locator('tbody tr').allInnerTexts())
      .toEqual([expect.stringContaining('bad day')]);
    await expectAccessible(page);
    await link('march').click();
    await expect.poll(() => table('Runs').locator('tbody tr').count()).toBe(7);
  });

  it('lineage draws those in trouble first, lists all 130 readers, and expands either way', async () => {
    await page.goto('/assets/hub');
    await expectText(node('reader/129'), 'Stale');
    await expectText(node('reader/99'), 'Check failed');
    expect(
      await node(/reader\/(129|99)/)
        .getByRole('img', { name: 'Success' })
        .count(),
    ).toBe(0);
    await node('124 more').click();
    const readers = page.getByRole('list', { name: 'Read by' }).getByRole('link');
    await expect.poll(() => readers.count()).toBe(130);
    await readers.filter({ hasText: 'reader/77' }).click();
    await node('report').click();
    await page.getByRole('button', { name: 'Expand upstream' }).click();
    await page.reload();
    await node('side_source').waitFor();
    await expectAccessible(page);
  });

  it("a column is followed from Airflow into Spark, and its table's history is shown", async () => {
    await page.goto('/assets/web.analytics.page_views');
    await expectText(table('Schema history'), 'varchar → text');
    await table('Columns').getByRole('link', { name: 'path' }).click();
    await expectText(node('channel'), 'web.marts.attribution');
    await expectText(node('url'), 'web.raw.events');
  });

  it('batches of two runs stand side by side', async () => {
    await page.goto('/batches?pipeline=hourly');
    await expectText(table('load · upsert'), '−75% 500');
    await expectAccessible(page);
    await page.getByLabel(`Show ${uuid('hourly 3')}`).click();
    await page.reload();
    await expect
      .poll(() => table('load · upsert').locator('tbody tr').allInnerTexts())
      .toEqual([expect.stringContaining('2,000')]);
  });

  it('one box finds pipelines, assets and records, and Connections names each sender', async () => {
    await page.goto('/connect');
    await expectText(table('Senders'), 'read as airflow');
    await expectText(table('Destinations'), 'Working');
    await expectAccessible(page);
    await press('/');
    await page.keyboard.type('inv');
    await link('process_invoices').waitFor();
    await link('finance/invoices').waitFor();
    await expectAccessible(page);
    await page.getByLabel('Search everything').fill('INV-');
    await page.getByRole('heading', { name: 'Records' }).waitFor();
    await press('Enter', 'Enter');
    await page.waitForURL(/\/records\/INV-/);
  });

  it('long names are shown whole, and no view is wider than a phone', async () => {
    await page.setViewportSize({ width: 390, height: 800 });
    for (const path of [
      '/?search=nightly',
      '/timeline',
      '/runs?search=nightly',
      `/assets/${LONG[0]}_table`,
      `/pipelines/${LONG[0]}`,
    ]) {
      await page.goto(path);
      const names = main().locator('.named, .graph-node strong, h1', { hasText: LONG[0] });
      await names.first().waitFor();
      await page.locator('.loading').first().waitFor({ state: 'detached' });
      expect(
        await names.evaluateAll((all) => all.filter((name) => name.scrollWidth > name.clientWidth + 1).length),
        path,
      ).toBe(0);
      expect(await page.evaluate('document.documentElement.scrollWidth'), path).toBe(390);
    }
  });

  it('long names leave the last column of each list on a laptop screen', async () => {
    const run = {
      name: LONG[0],
      project: 'customer_revenue_platform',
      environment: 'production',
      error: 'no space left',
    };
    const nodes = [
      { kind: 'asset', name: `${LONG[0]}_table`, rows_written: 123_456_789 },
      { kind: 'record', name: `parse_${LONG[0]}`, record_id: `A_${LONG[0]}` },
    ];
    const partition = '2026-03-01T00:00:00+00:00|europe_middle_east';
    await server.send(runSpans({ ...run, id: 'scheduled__2026-03-01T00:00:00+00:00', partition, nodes }));
    await page.setViewportSize({ width: 1280, height: 800 });
    for (const path of ['/runs', '/assets', '/incidents', `/records?pipeline=${LONG[0]}`]) {
      await page.goto(path);
      await main().locator('td', { hasText: LONG[0] }).first().waitFor();
      const hidden = (frames) => Math.max(...frames.map((frame) => frame.scrollWidth - frame.clientWidth));
      expect(await page.locator('.table-frame').evaluateAll(hidden), path).toBe(0);
    }
  });

  it("a date with no time is that day on the browser's clock, and a mistyped stage is said to be", async () => {
    await page.goto('/runs');
    const asked = page.waitForRequest((request) => /since=.*until=/.test(request.url()));
    await page.getByLabel('From', { exact: true }).fill('2026-03-04');
    await page.getByLabel('to', { exact: true }).fill('2026-03-04');
    expect(decodeURIComponent((await asked).url())).toContain(
      'since=2026-03-03T15:00:00.000Z&until=2026-03-04T15:00:00.000Z',
    );
    await expectText(main(), 'No run matches');
    await page.goto('/records?not_completed=post_to_leger');
    await expectText(page.getByRole('alert'), 'No record has a stage “post_to_leger”');
  });

  it('a frozen server is said to be, and its old rows do not pass for those of a new filter', async () => {
    await page.goto('/runs');
    await table('Runs').waitFor();
    process.kill(server.pid(), 'SIGSTOP');
    try {
      await page.getByLabel('Status').selectOption('Failed');
      await expectText(page.locator('.out-of-date'), 'Not up to date');
      await table('Runs').waitFor({ state: 'detached' });
    } finally {
      process.kill(server.pid(), 'SIGCONT');
    }
    await expectText(table('Runs'), 'Failed');
    await page.locator('.out-of-date').waitFor({ state: 'detached' });
  });
});

it('every view says when Postgres is frozen or stopped, and durations stop counting', async () => {
  const postgres = await startPostgres();
  const own = await startServer({ args: ['--database-url', postgres.url] });
  onTestFinished(() => own.stop().then(postgres.remove));
  const about = { kind: 'run', name: 'going', run_id: uuid('going'), status: 'running', heartbeat_interval: 600 };
  const spans = runSpans({ name: 'going', id: uuid('done'), nodes: [{ kind: 'asset', name: 'made' }] });
  await own.send(spans, [log({ time: RECENTLY + 3590, attributes: pipeline(about) })]);
  const paths = ['/timeline', '/pipelines/going', '/assets/made', '/batches', '/search?q=go', '/connect'];
  const others = await Promise.all(paths.map(() => browser.newPage()));
  onTestFinished(() => Promise.all(others.map((other) => other.close())));
  await Promise.all(others.map((other, index) => other.goto(own.webUrl + paths[index])));
  await page.goto(`${own.webUrl}/runs?status=RUNNING`);
  for (const each of [page, ...others]) await each.locator('.card').first().waitFor();
  const duration = () => table('Runs').locator('td.number').first().innerText();
  await duration();

  postgres.freeze();
  await expectText(page.locator('.out-of-date'), 'Not up to date');
  const [stopped, seenAt] = [await duration(), Date.now()];
  for (const other of others.slice(0, -1)) await expectText(other.locator('.out-of-date'), 'Not up to date');
  await expect.poll(() => Date.now()).toBeGreaterThan(seenAt + 2000);
  expect(await duration()).toBe(stopped);
  postgres.thaw();
  await page.locator('.out-of-date').waitFor({ state: 'detached' });
  await expect.poll(duration).not.toBe(stopped);

  await postgres.stop();
  for (const each of [page, ...others.slice(0, -1)])
    await expectText(each.locator('.out-of-date'), 'the database is not available');
  await expectText(others.at(-1).getByRole('main'), 'Unknown while the database is down');
});

it('with a token, the commands work as copied, and a sign-out that fails says so', async () => {
  const token = "it's-a-token-for-this-test-only";
  const guarded = await startServer({ env: { RUNSPAN_TOKEN: token } });
  onTestFinished(() => guarded.stop());
  await guarded.settled();
  await page.goto(guarded.webUrl);
  await page.getByLabel('Token').fill(token);
  await press('Enter');
  const run = async (env = {}) => {
    const copied = await page.getByRole('region', { name: 'Any script' }).locator('pre').innerText();
    const command = copied.replace('runspan', `"${process.execPath}" "${RUNSPAN}"`).replace('./load.sh', 'true');
    return promisify(exec)(command, { env: { PATH: process.env.PATH, ...env } });
  };
  await expect(run()).rejects.toThrow('set RUNSPAN_SEND_TOKEN first');
  await page.getByLabel('Send token').fill(token);
  expect((await run()).stderr).toBe('');
  await link('nightly').waitFor();
  await page.context().setOffline(true);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await expectText(page.locator('.still-signed-in'), 'You are still signed in');
});
