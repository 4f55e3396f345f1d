export interface DestinationOptions {
  endpoint?: string;
  sendToken?: string;
}

export interface Destination {
  /** The base URL of an OTLP/HTTP receiver. */
  endpoint: string;
  headers: Record<string, string>;
  /** What children need in order to report to the same place. */
  variables: NodeJS.ProcessEnv;
}

export function findDestination(
  { endpoint: given, sendToken: givenToken }: DestinationOptions,
  env: NodeJS.ProcessEnv,
): Destination {
  const standard = env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || env.OTEL_EXPORTER_OTLP_ENDPOINT;
  const endpoint = given || (standard ? toHttpBase(standard) : 'http://localhost:4318');
  const sendToken = (givenToken || (env.OTEL_EXPORTER_OTLP_HEADERS ? undefined : env.RUNSPAN_TOKEN))?.trim();
  const variables: NodeJS.ProcessEnv = { RUNSPAN_ENDPOINT: given, RUNSPAN_SEND_TOKEN: givenToken };
  if (!standard) {
    variables.OTEL_EXPORTER_OTLP_ENDPOINT = endpoint;
    variables.OTEL_EXPORTER_OTLP_PROTOCOL = 'http/protobuf';
  }
  // An exporter that the user has pointed elsewhere must not be handed our token.
  if (sendToken && !(standard && given) && !env.OTEL_EXPORTER_OTLP_HEADERS) {
    variables.OTEL_EXPORTER_OTLP_HEADERS = `authorization=${encodeURIComponent(`Bearer ${sendToken}`)}`;
  }
  return { endpoint, headers: sendToken ? { authorization: `Bearer ${sendToken}` } : {}, variables };
}

/** Adds the likely fix to the message of a failed report, where the exporter's own words do not point to it. */
export function withAdvice(message: string): string {
  if (/^HTTP 40[13] /.test(message)) return `${message}; set RUNSPAN_SEND_TOKEN to a token that may send`;
  if (/^(HTTP 40[45] |Parse Error)/.test(message)) return `${message}; give the OTLP/HTTP port, 4318 by default`;
  if (/alert certificate required/.test(message))
    return 'it requires a client certificate; set OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY';
  return message;
}

/** The variable is often set for a gRPC exporter, with no scheme or with gRPC's port, and we send over HTTP. */
function toHttpBase(address: string): string {
  const url = address.includes('://') ? address.trim() : `http://${address.trim()}`;
  return url.replace(/\/v1\/traces\/?$/, '').replace(/:4317\/?$/, ':4318');
}
