import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { launchBrowser } from '../support/browser.js';
import { startServer } from '../support/server.js';
import { dagsterStep, EPOCH, log, pipeline, span, uuid } from '../support/telemetry.js';
import { expectAccessible as expectPageAccessible } from './accessible.js';
import { layeredRun, mappedRun } from './large-runs.js';

let browser;
let server;
let page;
let complaints;

beforeAll(async () => {
  const config = {
    trace_url: 'http://localhost:16686/trace/{trace_id}',
    assets: { 'raw/products': { freshness: '1m' } },
  };
  [browser, server] = await Promise.all([launchBrowser(), startServer({ config, args: ['--quiet-window', '2s'] })]);
  expect((await server.cli(['demo', '--endpoint', server.httpUrl])).code).toBe(0);
  await server.settled();
});

afterAll(() => Promise.all([browser?.close(), server?.stop()]));

beforeEach(async () => {
  page = await browser.newPage({
    baseURL: server.webUrl,
    viewport: { width: 1400, height: 1000 },
    reducedMotion: 'reduce',
  });
  complaints = [];
  page.on('pageerror', (error) => complaints.push(error.message));
  page.on('console', (message) => /Content Security Policy/.test(message.text()) && complaints.push(message.text()));
  page.on(
    'request',
    (request) => /^(http:\/\/127\.0\.0\.1:|data:)/.test(request.url()) || complaints.push(request.url()),
  );
});

afterEach(async () => {
  await page.close();
  expect(complaints).toEqual([]);
});

const link = (name) => page.getByRole('link', { name, exact: true }).first();
const row = (name) => page.getByRole('treeitem', { name });
const panel = () => page.getByRole('complementary');
const expectText = (locator, text) => expect.poll(() => locator.innerText()).toContain(text);

const expectAccessible = () => expectPageAccessible(page);

describe('with the demo', () => {
  it("leads from the overview to a failed check's message, the stack trace and the changes", async () => {
    await page.goto('/');
    await expectText(page.getByRole('listitem').filter({ hasText: 'raw/products' }), 'Stale');
    await expectAccessible();
    await link('shop_analytics').click();
    await expectText(page.getByRole('region', { name: 'What went wrong' }), 'Got 37 results');
    await link('unique_order_id').click();
    await expectText(panel(), 'order_id is repeated in marts/fct_orders');
    expect(await link('Open trace').getAttribute('href')).toMatch(/16686\/trace\/[0-9a-f]{32}$/);
    await page.getByRole('region', { name: 'Dependency graph' }).getByRole('link', { name: 'dbt_build' }).click();
    await page.reload();
    await expectText(panel(), 'Traceback (most recent call last)');
    await expectText(panel(), 'Waited for');
    await expectText(panel(), 'merge_stock');
    await expectAccessible();
    await link('Changes').click();
    await expectText(page.getByRole('row', { name: 'export_to_finance' }), 'Absent');
    // Whether this table scrolls, and whether it has a link, depend on the demo's figures.
    await page.locator('.table-frame table').evaluateAll((tables) => {
      for (const table of tables) {
        table.style.minWidth = '200vw';
        for (const link of table.querySelectorAll('a')) link.removeAttribute('href');
      }
    });
    await expectAccessible();
  });

  it("filters runs, and a run's logs", async () => {
    await page.goto('/runs');
    await page.getByLabel('Status').selectOption('Failed');
    await page.getByLabel('Has the step').fill('load_orders');
    await page.waitForURL('/runs?status=FAILED&stage=load_orders');
    const outcomes = async () =>
      new Set((await page.locator('tbody tr').allInnerTexts()).map((text) => text.match(/\w+/g).slice(0, 2).join()));
    await expect.poll(outcomes).toEqual(new Set(['Failed,ingest_orders']));
    await expectAccessible();
    await link('ingest_orders').click();
    await link('Logs').click();
    await expectText(page.getByRole('table'), 'changed rows from shop_db.orders');
    await expectAccessible();
    await page.getByLabel('Level').selectOption('Errors');
    await expect
      .poll(() => page.locator('tbody pre').allInnerTexts())
      .not.toContainEqual(expect.stringContaining('changed rows'));
    await expectText(page.getByRole('table'), 'DeadlockDetected');
  });

  it('follows an asset across pipelines, and a record through its stages', async () => {
    await page.goto('/assets?search=raw/orders');
    await link('raw/orders').waitFor();
    await expectAccessible();
    await link('raw/orders').click();
    await expectText(page.locator('.facts-row'), 'updated_at');
    await expectText(page.getByRole('region', { name: 'Lineage' }), 'marts/fct_orders');
    await page
      .getByRole('img', { name: /^Rows of the last \d+ loads/ })
      .locator('canvas')
      .waitFor();
    await expectAccessible();
    await link('Records').click();
    await page.getByRole('row', { name: 'extract_text' }).first().getByRole('link').click();
    await expect
      .poll(() => page.getByRole('table', { name: 'Records', exact: true }).innerText())
      .not.toContain('Success');
    await expectAccessible();
    await page.getByRole('link', { name: /^INV-/ }).first().click();
    await expectText(page.locator('.stages'), 'The PDF is encrypted');
    await expectAccessible();
  });
});

describe('a run', () => {
  it('is seen to finish without a reload', async () => {
    const start = Date.now() / 1000 - EPOCH / 1e6;
    const about = { name: 'watched', run_id: uuid('watched') };
    const started = pipeline({ ...about, kind: 'run', status: 'running', plan: ['copy'], heartbeat_interval: 600 });
    await server.send([], [log({ time: start, attributes: started })]);
    await page.goto(`/runs/${about.run_id}`);
    await expectText(page.getByRole('status'), 'Running');
    await row('Pending copy').waitFor();
    const times = { trace: 'watched', start };
    await server.send([
      span({ ...times, name: 'copy', parent: 'watched', attributes: pipeline({ kind: 'step', rows_written: 1200 }) }),
      span({ ...times, name: 'watched', attributes: pipeline({ ...about, kind: 'run' }) }),
    ]);
    await expectText(page.getByRole('status'), 'Success');
    await expectText(row('Success copy'), '1,200 written');
  });

  it('says that its verdict is inferred, and why', async () => {
    await server.send([dagsterStep({ run: 'silent', job: 'silent', name: 'only' })]);
    await page.goto(`/runs/${uuid('silent')}`);
    await expectText(page.getByRole('status'), 'Unknown\ninferred');
    await expectText(page.locator('.reason'), 'only ended with no failure, but it takes 5 earlier runs');
    await expectText(page.locator('.reason'), 'runspan.dagster.runspan_sensor');
  });

  it('with no steps is drawn as its assets', async () => {
    const asset = (name, inputs) =>
      span({ trace: 'models', parent: 'models', name, attributes: pipeline({ kind: 'asset', inputs }) });
    const run = span({
      trace: 'models',
      name: 'models',
      attributes: pipeline({ kind: 'run', run_id: uuid('models') }),
    });
    await server.send([run, asset('left', []), asset('right', []), asset('joined', ['left', 'right'])]);
    await page.goto(`/runs/${uuid('models')}`);
    await expectText(page.locator('.graph'), 'joined');
    expect(await page.locator('.graph .arrow').count()).toBe(2);
  });

  it('shows markup as text, and has a URL whatever its id holds', async () => {
    const name = '<img src=x id=made><b>100%25</b>';
    const about = { name: 'a/b', run_id: '50%25 off?#1' };
    const inRun = { trace: 'markup', parent: 'run' };
    await server.send(
      [
        span({ trace: 'markup', name: 'run', attributes: pipeline({ ...about, kind: 'run' }) }),
        span({ ...inRun, name, error: name, attributes: { ...pipeline({ kind: 'step' }), [name]: name } }),
        span({ ...inRun, name: 'next', attributes: pipeline({ kind: 'step', depends_on: [name] }) }),
      ],
      [log({ trace: 'markup', span: name, body: name })],
    );
    await page.goto('/runs?pipeline=a/b');
    await link('a/b').click();
    await row(name).click();
    expect(await page.locator('#made, main b').count()).toBe(0);
    await link('Logs').click();
    await page.reload();
    for (const part of [
      panel().getByRole('heading').first(),
      page.locator('.graph'),
      page.locator('.causes'),
      page.getByRole('table'),
    ]) {
      await expectText(part, name);
    }
    expect(await page.locator('#made, main b').count()).toBe(0);
  });

  it('of 10,000 mapped steps is folded, and walked by keyboard', async () => {
    await server.send(mappedRun('mapped'));
    await page.goto(`/runs/${uuid('mapped')}`);
    await expectText(row('load[]'), '×10,000, 1 failed');
    expect(await page.getByRole('treeitem').count()).toBe(3);
    await page.getByRole('tree').focus();
    for (const key of ['ArrowDown', 'ArrowDown', 'ArrowRight', 'ArrowRight']) await page.keyboard.press(key);
    await expectText(panel(), 'shard 7777 is corrupt');
    await page.keyboard.press('End');
    await expectText(page.getByRole('treeitem', { selected: true }), 'collect');
    await page.keyboard.press('Escape');
    await panel().waitFor({ state: 'detached' });
  });

  it('of 10,000 different steps renders only what is near the failure or in view', async () => {
    await server.send(layeredRun('layered'));
    await page.goto(`/runs/${uuid('layered')}`);
    await expectText(page.locator('.graph'), 'Showing 24 of 10,000, nearest to model_7777');
    await link('model_7777').click();
    await expectText(page.getByRole('treeitem', { selected: true }), 'model_7777');
    expect(await page.getByRole('treeitem').count()).toBeLessThan(100);
    await page.getByLabel('Show', { exact: true }).selectOption('Problems');
    await expect.poll(() => page.getByRole('treeitem').count()).toBe(1);
  });
});

it('asks for the token, then shows an empty server how to connect, and says when it is gone', async () => {
  const token = 'a-token-for-this-test-only';
  const guarded = await startServer({ env: { RUNSPAN_TOKEN: token } });
  try {
    await guarded.settled();
    await page.goto(guarded.webUrl);
    const signIn = async (text) => {
      await page.getByLabel('Token').fill(text);
      await page.keyboard.press('Enter');
    };
    await signIn('wrong');
    await expectText(page.getByRole('alert'), 'not accepted');
    await expectAccessible();
    await signIn(token);
    await expectText(page.getByRole('main'), `runspan demo --endpoint ${guarded.httpUrl}`);
    await expectAccessible();
    await page.getByRole('button', { name: 'Sign out' }).click();
    await page.getByRole('heading', { name: 'Sign in' }).waitFor();
    await guarded.kill();
    await expectText(page.getByRole('status'), 'runspan is not answering');
  } finally {
    await guarded.stop();
  }
});
