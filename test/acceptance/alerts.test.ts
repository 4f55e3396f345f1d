import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../alerts/harness.js';
import { startSlack, startSmtp } from '../alerts/stand-ins.js';
import { runCli, startServer } from '../support/server.js';

// The block from OpenIngest's manual, with its SMTP server on this machine.
const config = (smtpPort) => `
notifications:
  slack:
    webhook: \${SLACK_WEBHOOK_URL}
    on: [success, failure, missed]      # which events trigger a notification
  email:
    smtp_host: localhost
    smtp_port: ${smtpPort}
    username: \${EMAIL_USERNAME}
    password: \${EMAIL_PASSWORD}
    from: runspan@example.com
    to:
      - data@example.com
      - oncall@example.com
    on: [failure]               # only alert on failure
trace_url: http://localhost:16686/trace/{trace_id}
pipelines:
  absent: { schedule: 1s, grace: 0s }
`;

let slack;
let smtp;
let server;

beforeAll(async () => {
  slack = await startSlack();
  smtp = await startSmtp({ onAuth: ({ username }, _, done) => done(null, { user: username }) });
  const env = { SLACK_WEBHOOK_URL: `${slack.url}/SECRETPATH`, EMAIL_USERNAME: 'etl', EMAIL_PASSWORD: 'hunter22' };
  server = await startServer({ config: config(smtp.port), env });
  await server.settled();
});

afterAll(async () => {
  await server?.stop();
  slack.close();
  smtp.close();
});

test('a missed schedule is told with no traffic at all, and shows in the overview and metrics', async () => {
  await expect.poll(slack.texts).toEqual([expect.stringContaining('absent missed its schedule')]);
  const overview = await (await fetch(`${server.webUrl}/api/v1/overview`)).json();
  expect(overview.late).toMatchObject([{ pipeline: 'absent' }]);
  const metrics = await (await fetch(`${server.webUrl}/metrics`)).text();
  expect(metrics).toMatch(/^runspan_pipeline_late_seconds\{.*"absent".*\} [1-9]/m);
});

test('each channel hears what it asked for, across a restart', async () => {
  await server.send([...run('orders', '1', { error: 'disk full' }), ...run('users', '1', { rows_written: 174_777 })]);
  await server.restart();
  await expect.poll(() => slack.accepted.length + smtp.mails.length).toBe(4);

  const texts = slack.texts().join('\n');
  expect(texts).toMatch(
    /users succeeded\n.*\nRun: users\/1\nStatus: SUCCESS\n.*\nDuration: 5s\nDatasets: 0\nRows: 174,777/,
  );
  expect(texts).toContain(`<http://localhost:${new URL(server.webUrl).port}/runs/orders%2F1|Run page>`);
  expect(texts).toMatch(/<http:\/\/localhost:16686\/trace\/\w{32}\|Trace>/);
  expect(smtp.mails).toMatchObject([
    {
      user: 'etl',
      secure: true,
      to: ['data@example.com', 'oncall@example.com'],
      body: expect.stringContaining('disk full'),
    },
  ]);
});

test('a failed delivery shows in the command and the metrics', async () => {
  slack.script.push([410, 'channel_is_archived']);
  await server.send(run('users', '2'));
  await expect
    .poll(async () => (await fetch(`${server.webUrl}/metrics`)).text())
    .toMatch(/^runspan_alerts_failed_total\{channel="slack"\} 1/m);

  const { stdout } = await server.cli(['alerts', '--state', 'failed']);
  expect(stdout).toMatch(/slack +3 +0 +1 +HTTP 410 channel_is_archived/);
  expect(stdout).toMatch(/slack +failed +1 +users succeeded +users\/2 +HTTP 410/);
  expect(stdout).not.toContain('orders failed');
  expect(server.output()).not.toMatch(/SECRETPATH|hunter22/);
});

test('alerts are listed a page at a time', async () => {
  const page = async (query) => (await fetch(`${server.webUrl}/api/v1/alerts?limit=3${query}`)).json();
  const first = await page('');
  const second = await page(`&cursor=${first.next_cursor}`);
  expect([...first.alerts, ...second.alerts].map((alert) => alert.id)).toEqual([5, 4, 3, 2, 1]);
  expect(second.next_cursor).toBeNull();
});

test('`alerts test` tries each channel, and fails if one does', async () => {
  slack.script.push([404, 'no_service']);
  expect(await server.cli(['alerts', 'test'])).toMatchObject({
    code: 1,
    stdout: 'slack: failed: HTTP 404 no_service\nemail: sent\n',
  });
  expect(smtp.mails.at(-1).body).toContain('The channel "email" works');
  expect(await server.cli(['alerts', 'test', 'email'])).toMatchObject({ code: 0, stdout: 'email: sent\n' });
  expect((await server.cli(['alerts', 'test', 'pager'])).stderr).toContain('choose from slack, email');
});

test('a variable that is not set stops the start, by name', async () => {
  const { code, stderr } = await runCli(['serve', '--config', `${server.dataDir}/../runspan.yaml`]);
  expect(code).toBe(1);
  expect(stderr).toContain('SLACK_WEBHOOK_URL');
});
