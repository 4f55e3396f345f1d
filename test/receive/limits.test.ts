import { once } from 'node:events';
import http from 'node:http';
import http2 from 'node:http2';
import { gzipSync } from 'node:zlib';
import { compressionAlgorithms, status } from '@grpc/grpc-js';
import { expect, onTestFinished, test } from 'vitest';
import {
  decodeStatus,
  encodeRetryInfo,
  GRPC_PATHS,
  RETRY_INFO_TRAILER,
  STATUS_TRAILER,
} from '../../src/otlp/replies.js';
import { Budget } from '../../src/receive/budget.js';
import { ONE_SPAN, PROTOBUF, spanOfSize, startTestIntake } from './harness.js';

test('a request past the size limit is refused for good, before and after decompression', async () => {
  const { post, call, refusals } = await startTestIntake({ limits: { request_size: '100KB' } });
  const big = spanOfSize(400_000);
  for (const reply of [
    await post(big),
    await post([big]),
    await post(gzipSync(big), { ...PROTOBUF, 'content-encoding': 'gzip' }),
  ]) {
    expect([reply.status, reply.headers['retry-after']]).toEqual([413, undefined]);
    expect(decodeStatus(reply.bytes)!.message).toContain('larger than 100 KB (limits.request_size)');
  }
  const gzip = { channel: { 'grpc.default_compression_algorithm': compressionAlgorithms.gzip } };
  for (const answer of [await call(big), await call(big, gzip)]) {
    expect(answer).toMatchObject({ code: status.RESOURCE_EXHAUSTED, details: expect.stringContaining('100 KB') });
    expect(answer.metadata!.get(STATUS_TRAILER)).toEqual([]);
  }
  expect(await refusals()).toEqual({ too_large: 5 });
  expect((await post(spanOfSize(100_000))).status).toBe(200);
});

test('a full journal asks senders to come back, in each way that an SDK reads', async () => {
  const down = () => Promise.reject(new Error('the database is down'));
  const { post, call, refusals } = await startTestIntake({ journal: { max_size: '10B' } }, down);
  expect((await post(ONE_SPAN)).status).toBe(200);
  const [reply, answer] = await Promise.all([post(ONE_SPAN), call(ONE_SPAN)]);
  expect(reply).toMatchObject({ status: 503, headers: { 'retry-after': '1' } });
  expect(answer).toMatchObject({ code: status.UNAVAILABLE, details: expect.stringContaining('journal is full') });
  expect(decodeStatus(answer.metadata!.get(STATUS_TRAILER)[0] as Buffer)!.retryAfterMs).toBe(1000);
  expect(answer.metadata!.get(RETRY_INFO_TRAILER)).toEqual([encodeRetryInfo(1000)]);
  expect(await refusals()).toEqual({ journal_full: 2 });
});

test('bytes in flight are bounded across both protocols, and a sender that hangs up gives its share back', async () => {
  const { post, call, httpPort, refusals } = await startTestIntake({ limits: { in_flight_size: '1MB' } });
  const headers = { ...PROTOBUF, 'content-length': 1024 ** 2, expect: '100-continue' };
  const slow = http
    .request(`http://127.0.0.1:${httpPort}/v1/traces`, { method: 'POST', headers })
    .on('error', () => {});
  await once(slow, 'continue');
  const [reply, answer] = await Promise.all([post(ONE_SPAN), call(ONE_SPAN)]);
  expect([reply.status, answer.code, await refusals()]).toEqual([503, status.UNAVAILABLE, { overloaded: 2 }]);

  slow.destroy();
  // Each is let in only while nothing else is held, so a share that was not given back would show.
  const whole = spanOfSize(1024 ** 2);
  await expect.poll(async () => (await post(whole)).status).toBe(200);
  for (const body of [whole, whole.subarray(0, -1), whole]) await call(body);
  expect([(await post([whole])).status, (await call(whole)).code]).toEqual([200, status.OK]);
});

test('a gRPC message counts at its declared size before it has all arrived', async () => {
  const { post, grpcPort } = await startTestIntake({ limits: { in_flight_size: '1MB' } });
  const session = http2.connect(`http://127.0.0.1:${grpcPort}`).on('error', () => {});
  const headers = { ':method': 'POST', ':path': GRPC_PATHS.traces, 'content-type': 'application/grpc' };
  const megabyteToCome = Buffer.from([0, 0, 0x10, 0, 0]);
  session
    .request(headers)
    .on('error', () => {})
    .write(megabyteToCome);
  await expect.poll(async () => (await post(ONE_SPAN)).status).toBe(503);
  session.destroy();
  await expect.poll(async () => (await post(ONE_SPAN)).status).toBe(200);
});

test('a gRPC sender may send far ahead of our reading', async () => {
  const { grpcPort } = await startTestIntake();
  const session = http2.connect(`http://127.0.0.1:${grpcPort}`);
  onTestFinished(() => session.destroy());
  session.request({ ':method': 'POST', ':path': GRPC_PATHS.traces, 'content-type': 'application/grpc' });
  await expect.poll(() => session.remoteSettings.initialWindowSize).toBe(1024 ** 2);
  await expect.poll(() => session.state.remoteWindowSize).toBe(8 * 1024 ** 2);
});

test('a request waits for its share, and may not grow past the limit', async () => {
  const budget = new Budget(100);
  const [first, second] = [await budget.lease(60), await budget.lease(30)];
  expect(() => second.resize(41)).toThrow('in flight');
  const third = budget.lease(70);
  first.release();
  first.release();
  (await third).release();
  second.resize(5000);
});
