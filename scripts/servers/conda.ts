import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { IS_ROOT, type Installed } from './programs.js';

/** A certain release from conda-forge, whatever the machine has under the same name. */
export function provideFromConda({
  binary,
  conda,
  folder,
}: Record<'binary' | 'conda' | 'folder', string>): Installed {
  const root = join(IS_ROOT ? '/var/cache' : join(homedir(), '.cache'), 'nestjs-redis-toolkit', folder);
  const path = join(root, 'bin', binary);
  const create = [
    'create',
    '--yes',
    '--prefix',
    root,
    '--override-channels',
    '--channel',
    'conda-forge',
    conda,
  ];
  if (!existsSync(path)) execFileSync('micromamba', create, { stdio: 'pipe' });
  return { path, env: {} };
}
