import type { DataSource, DataSourceOptions } from 'typeorm';
import { requireDialect } from './dialect.js';

const MYSQL_CONNECT_MS = 10_000;

// Only these are copied: `dropSchema` or `synchronize` would act on the app's tables a second time.
const ADDRESS = ['url', 'host', 'port', 'socketPath', 'username', 'password', 'database'];
const SETTINGS = [
  ...['schema', 'ssl', 'driver', 'nativeDriver', 'connectorPackage', 'applicationName'],
  ...['connectTimeout', 'connectTimeoutMS', 'charset', 'timezone', 'insecureAuth'],
];

function pick(options: object, names: string[]): object {
  return Object.fromEntries(
    Object.entries(options).filter(([name, value]) => value !== undefined && names.includes(name)),
  );
}

/** The options of a second, small pool on the app's primary. */
export function poolOptions(app: DataSource, poolSize: number, timeoutMs: number): DataSourceOptions {
  const options = app.options as { extra?: object; replication?: { master: object } };
  const size =
    requireDialect(app) === 'postgres'
      ? { max: poolSize }
      : { connectionLimit: poolSize, waitForConnections: true, queueLimit: 0 };
  return {
    type: app.options.type,
    // A connection that never opens would keep its place in the pool, and pg sets no limit of its own.
    connectTimeoutMS: timeoutMs,
    connectTimeout: Math.min(timeoutMs, MYSQL_CONNECT_MS),
    ...pick(options, SETTINGS),
    ...pick(options.replication?.master ?? options, [...ADDRESS, ...SETTINGS]),
    installExtensions: false,
    extra: { ...options.extra, ...size },
  } as DataSourceOptions;
}
