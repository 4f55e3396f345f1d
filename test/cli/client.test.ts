import { once } from 'node:events';
import { createServer as createPlainServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { generate } from 'selfsigned';
import { expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/cli/client.js';

async function ask(scheme, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return createClient({ url: `${scheme}://127.0.0.1:${server.address().port}` }).request('GET', '/api/v1/runs');
}

test('a TLS mistake gets advice of its own, on one line', async () => {
  const { cert, private: key } = await generate([{ name: 'commonName', value: 'localhost' }], { keySize: 2048 });
  await expect(ask('https', createTlsServer({ cert, key }))).rejects.toThrow(/^.*NODE_EXTRA_CA_CERTS\.$/);
  await expect(ask('http', createTlsServer({ cert, key }))).rejects.toThrow(/^.*with https:\/\/.*$/);
  await expect(ask('https', createPlainServer())).rejects.toThrow(/^.*with http:\/\/\.$/);
});
