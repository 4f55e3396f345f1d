import { isIPv4 } from 'node:net';

/** Takes a name or an address, in lower case; IPv6 with or without brackets. */
export function isLoopback(host: string): boolean {
  if (isIPv4(host)) return host.startsWith('127.');
  return host === 'localhost' || host === '::1' || host === '[::1]';
}

export function listensOnLoopback({ host }: { host?: string | undefined }): boolean {
  return host === undefined || isLoopback(host.toLowerCase());
}
