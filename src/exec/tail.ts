import { stripVTControlCharacters } from 'node:util';

const MAX_BYTES = 4096;
const MAX_LINES = 20;

/** Keeps the last lines of a stream. */
export class Tail {
  private bytes: Buffer = Buffer.alloc(0);

  add(chunk: Buffer): void {
    this.bytes = Buffer.concat([this.bytes, chunk.subarray(-MAX_BYTES)]).subarray(-MAX_BYTES);
  }

  text(): string {
    const lines = stripVTControlCharacters(this.bytes.toString())
      .trimEnd()
      .split(/\r*\n|\r/);
    // A line that lost its beginning may have lost the word by which a secret in it would be masked.
    if (this.bytes.length === MAX_BYTES && lines.length > 1) lines.shift();
    return lines.slice(-MAX_LINES).join('\n').trim();
  }
}
