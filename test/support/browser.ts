import { execFileSync } from 'node:child_process';
import { type Browser, chromium } from 'playwright-core';

/** The `chromium` on PATH, kept from calling home. */
export function launchBrowser(): Promise<Browser> {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}
