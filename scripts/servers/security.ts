import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';

/** What a private Redis asks of its clients, its replicas and its Sentinel. */
export interface Security {
  readonly password?: string;
  /** A key and its certificate, as PEM. With it, the server speaks only TLS. */
  readonly certificate?: string;
}

/** A self-signed certificate for loopback, with its key. */
export function newCertificate(): string {
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout - -days 1';
  const subject = '-subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1';
  return execFileSync('openssl', `${request} ${subject}`.split(' '), { encoding: 'utf8', stdio: 'pipe' });
}

/** The settings of a server that listens on `port`. Its certificate is written to `folder`. */
export function listenSettings(
  { password, certificate }: Security,
  port: number,
  folder: string,
): [name: string, value: string][] {
  const file = join(folder, 'tls.pem');
  if (certificate) writeFileSync(file, certificate);
  return Object.entries({
    bind: '127.0.0.1',
    port: certificate ? '0' : String(port),
    ...(password && { requirepass: password }),
    ...(certificate && {
      'tls-port': String(port),
      'tls-cert-file': file,
      'tls-key-file': file,
      'tls-ca-cert-file': file,
      'tls-auth-clients': 'no',
      'tls-replication': 'yes',
      'tls-cluster': 'yes',
    }),
  });
}

export function clientOptions({ password, certificate }: Security): {
  password?: string;
  tls?: ConnectionOptions;
} {
  return { ...(password && { password }), ...(certificate && { tls: { ca: certificate } }) };
}
