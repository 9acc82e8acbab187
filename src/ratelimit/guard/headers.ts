import { toSeconds } from '../ratelimit.errors.js';
import { decisive, type Verdict } from '../verdict.js';
import type { Response } from './transports.js';

/** A verdict with its limit's name, as `quotedName` writes it. */
export interface Report extends Verdict {
  readonly name: string;
}

/** A string of a structured header field, which holds only printable ASCII. */
export function quotedName(name: string): string {
  return JSON.stringify(name.replace(/[^ -~]+/g, encodeURIComponent));
}

export function setHeader(response: Response, name: string, value: string): void {
  // A GraphQL field may resolve after the response has begun.
  if (response.headersSent) return;
  if (response.setHeader) response.setHeader(name, value);
  else response.header?.(name, value);
}

/** The IETF draft's fields list every limit; `X-RateLimit-*` has room only for the decisive one. */
export function describeLimits(response: Response, reports: readonly Report[]): void {
  let policies = '';
  let states = '';
  for (const { name, charge, result } of reports) {
    const comma = policies && ', ';
    policies += `${comma}${name};q=${result.limit};w=${toSeconds(charge.rule.bucket.windowMs)}`;
    states += `${comma}${name};r=${result.remaining};t=${toSeconds(result.retryAfterMs || result.resetMs)}`;
  }
  const { limit, remaining, resetMs } = decisive(reports).result;
  setHeader(response, 'x-ratelimit-limit', `${limit}`);
  setHeader(response, 'x-ratelimit-remaining', `${remaining}`);
  setHeader(response, 'x-ratelimit-reset', `${toSeconds(resetMs)}`);
  setHeader(response, 'ratelimit-policy', policies);
  setHeader(response, 'ratelimit', states);
}
