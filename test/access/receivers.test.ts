import { credentials, status } from '@grpc/grpc-js';
import { expect, test } from 'vitest';
import { tlsOptions } from '../../src/access/tls.js';
import { ONE_SPAN, PROTOBUF, request, startTestIntake } from '../receive/harness.js';
import { identity } from './certificates.js';

test('only a token that may send is let in, over either protocol', async () => {
  const { post, call, received, logs } = await startTestIntake({ tokens: { send: 'sender', read: 'reader' } });
  for (const [headers, httpStatus, code] of [
    [{}, 401, status.UNAUTHENTICATED],
    [{ authorization: 'Bearer guess' }, 401, status.UNAUTHENTICATED],
    [{ authorization: 'Bearer reader' }, 403, status.PERMISSION_DENIED],
    [{ authorization: 'Bearer sender' }, 200, status.OK],
    [{ authorization: 'Bearer%20sender' }, 200, status.OK],
  ] as const) {
    const reply = await post(ONE_SPAN, { ...PROTOBUF, ...headers });
    expect([reply.status, (await call(ONE_SPAN, { headers })).code]).toEqual([httpStatus, code]);
  }
  expect((await post('', PROTOBUF, '/v1/metrics')).status).toBe(401);
  expect(await received()).toHaveLength(4);
  expect(logs.join('')).not.toMatch(/guess|reader/);
});

test('with no token, a web page cannot send spans', async () => {
  const { post, received } = await startTestIntake();
  for (const headers of [{ origin: 'https://other.example' }, { host: 'other.example:4318' }]) {
    expect((await post(ONE_SPAN, { ...PROTOBUF, ...headers })).status).toBe(403);
  }
  expect(await received()).toEqual([]);
});

async function startWithTls(server, client_ca?: string) {
  const intake = await startTestIntake({ tls: { ...server.files, client_ca } });
  async function accepts(client?) {
    const options = { method: 'POST', headers: PROTOBUF, ca: server.cert, cert: client?.cert, key: client?.key };
    const reply = await request(`https://127.0.0.1:${intake.httpPort}/v1/traces`, options, ONE_SPAN).catch(() => null);
    const secure = credentials.createSsl(server.cert, client?.key, client?.cert);
    const answer = await intake.call(ONE_SPAN, { host: 'localhost', credentials: secure });
    return [reply?.status === 200, answer.code === status.OK];
  }
  return { ...intake, accepts };
}

test('with TLS, both receivers take only encrypted connections', async () => {
  const { accepts, post, call } = await startWithTls(await identity('localhost'));
  expect(await accepts()).toEqual([true, true]);
  await expect(post(ONE_SPAN)).rejects.toThrow();
  expect((await call(ONE_SPAN)).code).toBe(status.UNAVAILABLE);
});

test('with an authority for clients, only its certificates are let in', async () => {
  const [server, known, stranger] = await Promise.all(['localhost', 'known', 'stranger'].map(identity));
  const { accepts } = await startWithTls(server, known!.files.cert);
  expect(await accepts()).toEqual([false, false]);
  expect(await accepts(stranger)).toEqual([false, false]);
  expect(await accepts(known)).toEqual([true, true]);
});

test('TLS files that cannot work stop the start, with the cause', async () => {
  const [{ files }, other] = await Promise.all([identity('localhost'), identity('other')]);
  expect(() => tlsOptions({ cert: files.cert })).toThrow('--tls-key');
  expect(() => tlsOptions({ client_ca: files.cert })).toThrow('--tls-cert');
  expect(() => tlsOptions({ ...files, key: 'the key itself' })).toThrow(/^Cannot read .* tls.key \(ENOENT\)\.$/);
  expect(() => tlsOptions({ ...files, key: other.files.key })).toThrow('mismatch');
  expect(() => tlsOptions({ ...files, client_ca: files.key })).toThrow('no PEM certificate');
});
