import { sum } from '../measure/statistics.js';
import { freeAddress, startPeer } from './program.js';
import { compareCount, nothingSent, requestsBehind, type Subject } from './subject.js';

const UNUSED_LISTENERS = ['query.http-server', 'query.grpc-server', 'collector.grpc-server', 'collector.http-server'];
const SAVED = /^jaeger_collector_spans_saved_by_svc_total\{.*result="ok".*\} (\S+)$/gm;

/** With Badger on disk. It syncs no write, by default, and replies before it stores. */
export async function startJaeger(): Promise<Subject> {
  const [grpc, http, admin] = [await freeAddress(), await freeAddress(), await freeAddress()];
  const args = [
    `--collector.otlp.grpc.host-port=${grpc}`,
    `--collector.otlp.http.host-port=${http}`,
    `--admin.http.host-port=${admin}`,
    '--badger.ephemeral=false',
    '--badger.directory-key=keys',
    '--badger.directory-value=values',
    // It drops what does not fit, and the default holds four requests.
    '--collector.queue-size=100000',
    '--log-level=error',
  ];
  for (const listener of UNUSED_LISTENERS) args.push(`--${listener}.host-port=${await freeAddress()}`);
  const env = { SPAN_STORAGE_TYPE: 'badger', OTEL_TRACES_SAMPLER: 'always_off' };
  const sent = nothingSent();

  async function saved(): Promise<number> {
    const reply = await fetch(`http://${admin}/metrics`, { headers: { 'accept-encoding': 'identity' } });
    return sum([...(await reply.text()).matchAll(SAVED)].map((match) => Number(match[1])));
  }
  return {
    ...(await startPeer('jaeger', { args, env, readyUrl: `http://${http}` })),
    urls: { grpc: `http://${grpc}`, http: `http://${http}` },
    sent,
    backlog: async () => requestsBehind(sent, await saved()),
    differences: async () => compareCount('spans saved', await saved(), sent.items),
  };
}
