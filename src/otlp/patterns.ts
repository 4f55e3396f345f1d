import { readEnd, skipField, type WireReader } from './wire.js';

/** Texts to look for in a request's bytes, without building strings. */
export class Patterns {
  /** Indexed by first byte, which is enough to rule out most texts. */
  private readonly byFirstByte: Uint8Array[][] = Array.from({ length: 256 }, () => []);

  constructor(
    texts: readonly string[],
    private readonly extent: 'prefix' | 'whole',
  ) {
    for (const text of new Set(texts)) {
      const pattern = Buffer.from(text);
      if (pattern[0] === undefined) throw new Error('A pattern cannot be empty');
      this.byFirstByte[pattern[0]]?.push(pattern);
    }
  }

  /** Reads a text field and says whether it matches. */
  matchText(reader: WireReader): boolean {
    const end = readEnd(reader);
    const { buf: bytes, pos: start } = reader;
    reader.pos = end;
    if (start === end) return false;
    const candidates = this.byFirstByte[bytes[start] as number] as Uint8Array[];
    for (let index = 0; index < candidates.length; index++) {
      const pattern = candidates[index] as Uint8Array;
      if (this.extent === 'whole' ? pattern.length !== end - start : pattern.length > end - start) continue;
      let same = 1;
      while (same < pattern.length && pattern[same] === bytes[start + same]) same++;
      if (same === pattern.length) return true;
    }
    return false;
  }

  /** Reads a message and says whether its text field `textTag` matches. */
  matchField(reader: WireReader, textTag: number): boolean {
    const end = readEnd(reader);
    let matches = false;
    while (reader.pos < end) {
      const tag = reader.tag();
      if (tag === textTag) matches = this.matchText(reader);
      else skipField(reader, tag);
    }
    return matches;
  }
}
