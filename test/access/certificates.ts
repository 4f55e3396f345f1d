import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { temporaryDirectory } from '../journal/harness.js';

/** A self-signed certificate for `name` and 127.0.0.1, as bytes and as the `tls` setting. */
export async function identity(name: string) {
  const altNames = [
    { type: 2, value: name },
    { type: 7, ip: '127.0.0.1' },
  ];
  const pem = await generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames }],
  });
  const directory = temporaryDirectory();
  const files = { cert: join(directory, 'cert.pem'), key: join(directory, 'key.pem') };
  writeFileSync(files.cert, pem.cert);
  writeFileSync(files.key, pem.private);
  return { files, cert: Buffer.from(pem.cert), key: Buffer.from(pem.private) };
}
