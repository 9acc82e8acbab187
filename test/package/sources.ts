// The two forms in which a stranger gets the package.
import { cpSync, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { command } from './command.js';

/** Packs the checkout, and checks the tarball's manifest and types. */
export async function tarball(folder: string) {
  mkdirSync(folder);
  await command('.', ['npm', 'pack', '--pack-destination', folder]);
  const path = join(folder, readdirSync(folder)[0]!);
  await command('.', ['node_modules/.bin/publint', '--strict', path]);
  await command('.', ['node_modules/.bin/attw', path]);
  console.log('ok   publint, arethetypeswrong');
  return path;
}

/** A repository of the working tree, so that changes are tested before they are committed. */
export async function gitUrl(folder: string) {
  const listed = await command('.', ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.stdout.split('\0').filter(existsSync)) cpSync(file, join(folder, file));
  const git = [
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@localhost',
    '-c',
    'commit.gpgsign=false',
  ];
  await command(folder, [...git, 'init']);
  await command(folder, [...git, 'add', '--all']);
  await command(folder, [...git, 'commit', '--quiet', '--message', 'Working tree']);
  return `git+file://${folder}`;
}
