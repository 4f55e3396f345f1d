import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort from 'get-port';
import { packageFile } from '../../../src/lib/package-file.js';
import { cleanEnvironment, runProgram } from '../../support/program.js';
import { toolPath } from '../../support/tools.js';

export type Deployment = Awaited<ReturnType<typeof startDeployment>>;

/** A real Dagster in `directory`: a webserver, a daemon with a run queue, and a server for each code location. */
export async function startDeployment(directory: string, locations: string[], more = {}, venv = toolPath('dagster')) {
  for (const file of ['daily_orders.py', 'import_payments.py'])
    cpSync(packageFile(`examples/dagster/${file}`), join(directory, file));
  cpSync(join(import.meta.dirname, 'deployment'), directory, { recursive: true });
  const env = {
    PATH: join(venv, 'bin') + delimiter + process.env.PATH,
    PYTHONPATH: [directory, import.meta.dirname, packageFile('clients/python/src')].join(delimiter),
    DAGSTER_HOME: directory,
    ...more,
  };
  const children = new Set<ChildProcess>();
  const start = (program: string, ...args: string[]) => {
    const log = openSync(join(directory, 'processes.log'), 'a');
    const child = spawn(program, args, {
      cwd: directory,
      env: { ...cleanEnvironment(), ...env },
      stdio: ['ignore', log, log],
      detached: true,
    });
    children.add(child);
    return child;
  };
  const kill = async (child: ChildProcess) => {
    children.delete(child);
    if (child.exitCode !== null || child.signalCode !== null) return;
    process.kill(-child.pid!, 'SIGKILL');
    await once(child, 'exit');
  };
  const stop = async () => void (await Promise.all([...children].map(kill)));
  const python = (script: string) => runProgram('python', ['-m', script], { cwd: directory, env });

  const port = await getPort({ host: '127.0.0.1' });
  const url = `http://127.0.0.1:${port}`;
  async function graphql(query: string, variables = {}) {
    const headers = { 'content-type': 'application/json' };
    const body = JSON.stringify({ query, variables });
    const { data, errors } = await (await fetch(`${url}/graphql`, { method: 'POST', headers, body })).json();
    if (errors) throw new Error(JSON.stringify(errors));
    return data;
  }
  async function until(what: string, isSo: () => Promise<unknown>) {
    let last: unknown;
    for (const deadline = Date.now() + 300_000; Date.now() < deadline; await sleep(500)) {
      last = await isSo().catch((error: Error) => error);
      if (last && !(last instanceof Error)) return;
    }
    const log = readFileSync(join(directory, 'processes.log'), 'utf8');
    const runs = await graphql('{ runsOrError { ... on Runs { results { jobName status } } } }').catch(String);
    throw new Error(`Gave up waiting for ${what}: ${last}\n${JSON.stringify(runs)}\n${log.slice(-6000)}`);
  }
  let webserver: ChildProcess;
  async function startWebserver() {
    webserver = start('dagster-webserver', '--host', '127.0.0.1', '--port', String(port));
    await until('the webserver', () => graphql('{ version }'));
  }

  try {
    // Processes that all create Dagster's SQLite files at once get in each other's way.
    await Promise.all([
      runProgram('dagster', ['instance', 'info'], { cwd: directory, env }),
      locations.includes('shop') && runProgram('dbt', ['parse'], { cwd: join(directory, 'dbt'), env }),
    ]);
    const servers = [];
    for (const name of locations) {
      const socket = join(directory, `${name}.sock`);
      start('dagster', 'api', 'grpc', '--socket', socket, '--module-name', name, '--lazy-load-user-code');
      servers.push({ grpc_server: { socket, location_name: name } });
    }
    writeFileSync(join(directory, 'workspace.yaml'), JSON.stringify({ load_from: servers }));
    await until('the code servers', async () => {
      const log = readFileSync(join(directory, 'processes.log'), 'utf8');
      return log.split('Started Dagster code server').length > locations.length;
    });
    start('dagster-daemon', 'run');
    await startWebserver();
  } catch (error) {
    await stop();
    throw error;
  }

  const statusOf = async (id: string): Promise<string> =>
    (await graphql('query ($id: ID!) { runOrError(runId: $id) { ... on Run { status } } }', { id })).runOrError.status;
  async function mutate(declaration: string, call: string, variables: object) {
    const fields = '__typename ... on LaunchRunSuccess { run { runId } } ... on Error { message }';
    const { result } = await graphql(`mutation (${declaration}) { result: ${call} { ${fields} } }`, variables);
    if (!result.run) throw new Error(JSON.stringify(result));
    return result.run.runId as string;
  }

  return {
    url,
    graphql,
    until,
    python,
    stop,
    startWebserver,
    killWebserver: () => kill(webserver),
    /** Launches a job or, given a list, those assets. */
    launch(location: string, target: string | string[], tags: Record<string, string> = {}, jobName = '__ASSET_JOB') {
      const selection =
        typeof target === 'string'
          ? { jobName: target }
          : { jobName, assetSelection: target.map((key) => ({ path: key.split('/') })) };
      return mutate('$run: ExecutionParams!', 'launchRun(executionParams: $run)', {
        run: {
          selector: { repositoryLocationName: location, repositoryName: '__repository__', ...selection },
          executionMetadata: { tags: Object.entries(tags).map(([key, value]) => ({ key, value })) },
        },
      });
    },
    reexecute: (parentRunId: string) =>
      mutate('$run: ReexecutionParams!', 'launchRunReexecution(reexecutionParams: $run)', {
        run: { parentRunId, strategy: 'FROM_FAILURE' },
      }),
    terminate: (id: string) => graphql('mutation ($id: String!) { terminateRun(runId: $id) { __typename } }', { id }),
    async ended(launched: Promise<string> | string) {
      const id = await launched;
      await until(`the end of ${id}`, async () => /SUCCESS|FAILURE|CANCELED/.test(await statusOf(id)));
      return id;
    },
  };
}
