import { expect, test } from 'vitest';
import { RecentText } from '../../src/otlp/recent-text.js';
import { WireReader } from '../../src/otlp/wire.js';

const hex = (bytes, start, end) => bytes.toString('hex', start, end);

test('texts that differ in one byte or in length are never taken for each other, however many share a slot', () => {
  const recent = new RecentText(hex);
  const reader = new WireReader(new Uint8Array(80).subarray(3));
  const wrong = [];
  for (let length = 0; length <= 70; length++) {
    for (let at = 0; at < length; at++) {
      for (let byte = 255; byte >= 0; byte -= 5) {
        reader.buf[1 + at] = byte;
        if (recent.between(reader, 1, 1 + length) !== hex(reader.buf, 1, 1 + length)) wrong.push([length, at, byte]);
      }
    }
  }
  expect(wrong).toEqual([]);
});

test('a text that recurs is built once', () => {
  let built = 0;
  const recent = new RecentText(() => `text ${++built}`);
  const id = Buffer.from('0123456789abc');
  const reader = new WireReader(Buffer.concat([id, id]));
  expect([recent.between(reader, 0, 13), recent.between(reader, 13, 26)]).toEqual(['text 1', 'text 1']);
});
