import { createHmac } from 'node:crypto';
import type { Alert } from '../../model/alert.js';
import type { Channel } from './channel.js';
import { postJson } from './post.js';
import { createRoute } from './route.js';
import type { WebhookSettings } from './settings.js';

const BASE64_PREFIX = 'whsec_';

/** Signs as https://www.standardwebhooks.com does, so that its libraries can verify. */
function sign(secret: string, content: string): string {
  const key = secret.startsWith(BASE64_PREFIX) ? Buffer.from(secret.slice(BASE64_PREFIX.length), 'base64') : secret;
  return `v1,${createHmac('sha256', key).update(content).digest('base64')}`;
}

export function createWebhookChannel(settings: WebhookSettings & { name: string }): Channel {
  return {
    ...createRoute(settings, false),
    gapMs: 0,
    sendAlert(alert: Alert): Promise<undefined> {
      const body = JSON.stringify(alert);
      const timestamp = String(Math.floor(Date.now() / 1000));
      return postJson(settings.url, body, {
        ...settings.headers,
        'webhook-id': alert.id,
        'webhook-timestamp': timestamp,
        ...(settings.secret && { 'webhook-signature': sign(settings.secret, `${alert.id}.${timestamp}.${body}`) }),
      });
    },
  };
}
