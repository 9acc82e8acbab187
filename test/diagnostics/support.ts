import { readdirSync, readFileSync } from 'node:fs';
import { Logger } from '@nestjs/common';
import { runCommand } from '../../src/diagnostics/command-line.js';
import type { Report } from '../../src/diagnostics/examine.js';
import { onCleanup } from '../support/cleanup.js';

/** Settings with which no check has anything to say. */
export const SOUND = ['--appendonly', 'yes'];
export const EVICTING = ['--maxmemory', '100mb', '--maxmemory-policy', 'allkeys-lru'];

export const asUser = (url: string, user = 'app', password = 'hunter2') =>
  url.replace('//', `//${user}:${password}@`);

/** Runs the doctor. `levels` and `found` are those of the first master, by check. */
export async function doctor(...args: string[]) {
  const { status, text } = await runCommand(['doctor', ...args, '--json'], {});
  const reports: Report[] = JSON.parse(text);
  const { findings } = reports[0]!;
  return {
    status,
    text,
    reports,
    found: Object.fromEntries(findings.map((finding) => [finding.check, finding])),
    levels: Object.fromEntries(findings.map(({ check, level }) => [check, level])),
  };
}

/** The lines that reach Nest's logger for the rest of the test, as `level: text`. */
export function recordLog() {
  const lines: string[] = [];
  for (const level of ['log', 'warn', 'error'] as const) {
    const spy = jest.spyOn(Logger.prototype, level).mockImplementation(function (this, text) {
      if (this.context === 'RedisToolkit') lines.push(`${level}: ${text}`);
    });
    onCleanup(() => spy.mockRestore());
  }
  return lines;
}

/** The files under src/ whose names end so. */
export const sources = (ending: string) =>
  readdirSync('src', { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith(ending))
    .map((path) => ({ path, text: readFileSync(`src/${path}`, 'utf8') }));
