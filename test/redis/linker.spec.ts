import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { onCleanup } from '../support/cleanup.js';
import { redisClient } from '../support/servers.js';

const SUMS = `local sums = { TEN = 10 }
function sums.double(number)
  return 2 * number
end
function sums.unused()
  return 'dropped'
end
return sums
`;
const BIND = "local sums = require('demo.sums')\n";

/** Generates a project of one script, and returns its source. */
function link(main: string, modules = {}): string {
  const cwd = mkdtempSync(join(tmpdir(), 'linker-'));
  onCleanup(() => rmSync(cwd, { recursive: true }));
  mkdirSync(join(cwd, 'test'));
  for (const [name, source] of Object.entries({ main, 'lib/sums': SUMS, ...modules })) {
    const path = join(cwd, 'src/demo/lua', `${name}.lua`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, source);
  }
  const { status, stderr } = spawnSync(process.execPath, [resolve('scripts/generate-lua.mjs')], { cwd });
  if (status !== 0) throw new Error(/^Error: .*/m.exec(String(stderr))?.[0]);
  return JSON.parse(/= (.*);/.exec(readFileSync(join(cwd, 'src/demo/lua/generated.ts'), 'utf8'))![1]!).source;
}

it('drops the functions that a script does not use', () => {
  expect(link(`${BIND}return sums.double(sums.TEN)\n`)).not.toContain('dropped');
});

it.each([
  ['text that looks like code', `${BIND}return 'sums.double -- ' .. sums.double(1)\n`, 'sums.double -- 2'],
  [
    'a function on one line',
    `local function skip() end\nlocal function one()\n  return 1\nend\nreturn one()\n`,
    1,
  ],
  [
    'a comment after an end',
    `local function two()\n  return 2\nend -- unused\nlocal function one()\n  return 1\nend\nreturn one()\n`,
    1,
  ],
  ['a call of what is required', `local four = require('demo.sums').double(2)\nreturn four\n`, 4],
])('keeps the meaning of %s', async (_, main, reply) => {
  expect(await redisClient().eval(link(main), 0)).toBe(reply);
});

it.each([
  ['a block comment', `--[[\nredis.call('DEL', KEYS[1])\n--]]\nreturn 1\n`, /long bracket/],
  ['a module that is passed on', `${BIND}local other = sums\nreturn other.double(1)\n`, /only as sums\.name/],
  ['a computed member', `${BIND}return sums[ARGV[1]](1)\n`, /only as sums\.name/],
  ['a shadowed module', `${BIND}return function(sums)\n  return sums.double\nend\n`, /only as sums\.name/],
  ['a module bound and then a value', `${BIND}return { require('demo.sums') }\n`, /both bound and/],
  ['two things of one name', `${BIND}local more = require('demo.sums-double')\n`, /demo_sums_double/],
  ['a require that it cannot follow', `return require('demo.' .. ARGV[1])\n`, /require\('folder\.file'\)/],
])('refuses %s', (_, main, message) => {
  expect(() => link(main, { 'lib/sums-double': 'return {}\n' })).toThrow(message);
});
