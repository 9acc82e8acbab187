// Finds a server's binary on the machine, or obtains it without root from Debian or conda-forge.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, chmodSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

export interface Program {
  /** The binary's name. */
  readonly binary: string;
  readonly debian: string;
  readonly conda: string;
  /** The variable that points at a running server instead. */
  readonly variable: string;
  /** Mends the absolute paths in Debian's files, which are in `unpacked` and about to move to `root`. */
  readonly relocate?: (unpacked: string, root: string) => void;
}

export interface Installed {
  readonly path: string;
  readonly env: NodeJS.ProcessEnv;
}

export const IS_ROOT = process.getuid?.() === 0;

// Servers do not run as root, and their user may not enter root's home.
const CACHE = join(IS_ROOT ? '/var/cache' : join(homedir(), '.cache'), 'nestjs-redis-toolkit');

const children = (folder: string): string[] =>
  existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];

function binaryFolders(root: string): string[] {
  const postgres = children(join(root, 'usr/lib/postgresql')).sort().reverse();
  const usual = ['usr/lib/rabbitmq/bin', 'bin', 'usr/bin', 'usr/sbin'].map((folder) => join(root, folder));
  return [...postgres.map((version) => join(version, 'bin')), ...usual];
}

function findIn(folders: string[], binary: string): string | undefined {
  return folders.map((folder) => join(folder, binary)).find((path) => existsSync(path));
}

const onMachine = (binary: string): string | undefined =>
  findIn([...binaryFolders('/'), ...(process.env.PATH ?? '').split(delimiter)], binary);

function inCache(root: string, binary: string): Installed | undefined {
  const path = findIn(binaryFolders(root), binary);
  const libraries = ['lib', 'usr/lib'].flatMap((folder) => [
    join(root, folder),
    ...children(join(root, folder)).filter((child) => child.includes('-linux-')),
  ]);
  const PATH = [...binaryFolders(root), process.env.PATH].join(delimiter);
  return path ? { path, env: { PATH, LD_LIBRARY_PATH: libraries.join(delimiter) } } : undefined;
}

function run(command: string, args: string[]): void {
  execFileSync(command, args, { stdio: ['ignore', 'ignore', 'pipe'] });
}

function unpackFromDebian({ debian, relocate }: Program, root: string): void {
  const work = mkdtempSync(`${root}-download-`);
  try {
    chmodSync(work, 0o755);
    for (const folder of ['lists/partial', 'archives/partial'])
      mkdirSync(join(work, folder), { recursive: true });
    const settings = [`Dir::State::lists=${work}/lists`, `Dir::Cache=${work}`, 'Debug::NoLocking=1'];
    const apt = settings.flatMap((setting) => ['-o', setting]);
    run('apt-get', [...apt, 'update']);
    run('apt-get', [
      ...apt,
      'install',
      '--yes',
      '--download-only',
      '--no-install-recommends',
      '--reinstall',
      debian,
    ]);
    for (const archive of children(join(work, 'archives')).filter((file) => file.endsWith('.deb'))) {
      run('dpkg', ['-x', archive, join(work, 'root')]);
    }
    relocate?.(join(work, 'root'), root);
    // Moved in whole, so that an interrupted download leaves nothing that looks installed.
    renameSync(join(work, 'root'), root);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}

function installFromConda(spec: string, root: string): void {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  run('micromamba', ['create', '--yes', '--prefix', root, ...channel, spec]);
}

/** A release from conda-forge, such as `redis-server=8`, whatever the machine has under the same name. */
export function provideFromConda(binary: string, spec: string): Installed {
  const root = join(CACHE, spec.replace('=', '-'));
  const path = join(root, 'bin', binary);
  if (!existsSync(path)) {
    if (!onMachine('micromamba'))
      throw new Error(`Install micromamba, which fetches ${spec} from conda-forge.`);
    console.log(`Fetching ${spec} with micromamba into ${root}`);
    installFromConda(spec, root);
  }
  return { path, env: {} };
}

export function provide(program: Program): Installed {
  const path = onMachine(program.binary);
  if (path) return { path, env: {} };

  const root = join(CACHE, program.binary);
  const sources: Record<string, () => void> = {
    'apt-get': () => unpackFromDebian(program, root),
    micromamba: () => installFromConda(program.conda, root),
  };
  const failures: string[] = [];
  for (const [tool, obtain] of Object.entries(sources)) {
    if (inCache(root, program.binary) || !onMachine(tool)) continue;
    console.log(`Fetching ${program.binary} with ${tool} into ${root}`);
    try {
      mkdirSync(CACHE, { recursive: true });
      obtain();
    } catch (error) {
      failures.push((error as Error).message);
    }
  }
  const installed = inCache(root, program.binary);
  if (installed) return installed;
  const advice = `Install ${program.binary} and put it on PATH, or set ${program.variable} to a running server.`;
  throw new Error([advice, ...failures].join('\n'));
}
