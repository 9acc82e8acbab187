// Redis has no `require`, so `require('lock.queue')` inlines src/lock/lua/lib/queue.lua. A script's modules are
// built anew at every call, and their tables and unused functions would cost it as much as its commands do. So the
// functions of a module that is bound as `local name = require(…)` become locals, and only those in use are kept.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const BINDING = /^local (\w+) = (require\(.*\))\n/gm;
const REQUIRE = /require\('(\w+)\.([\w-]+)'\)/g;
// StyLua puts only a top-level function's own `end` in the first column.
const FUNCTION = /^(local )?function (\w+)\(.*?^end\n/gms;

/** The source of a script with all that it requires. */
export function link(path) {
  const modules = new Map();
  const main = resolve(path, modules);
  return withoutUnused([...modules.values()].map(({ source }) => source).join('') + main);
}

function resolve(path, modules) {
  const bound = [];
  const source = readFileSync(path, 'utf8')
    .replace(/^\s*--.*\n/gm, '')
    .replace(BINDING, (_, name, call) => {
      const [, folder, file] = [...call.matchAll(REQUIRE)][0];
      const module = load(folder, file, modules, true);
      bound.push([name, module]);
      return `local ${name} = ${module.variable}\n`;
    })
    .replace(REQUIRE, (_, folder, file) => load(folder, file, modules, false).variable);
  return bound.reduce((text, [name, module]) => callingLocals(text, name, module), source);
}

function load(folder, file, modules, flatten) {
  const variable = `${folder}_${file.replaceAll('-', '_')}`;
  if (!modules.has(variable)) {
    const body = resolve(join('src', folder, 'lua/lib', `${file}.lua`), modules);
    const [, name] = /^return (\w+)\n$(?![^])/m.exec(body) ?? [];
    const members = [...body.matchAll(new RegExp(`^function ${name}\\.(\\w+)`, 'gm'))];
    const module = { variable, functions: flatten ? members.map(([, member]) => member) : [] };
    const locals = [variable, ...module.functions.map((member) => `${variable}_${member}`)];
    const block = callingLocals(body, name, module).replace(/^return /m, `${variable} = `);
    modules.set(variable, { ...module, source: `local ${locals.join(', ')}\ndo\n${block}end\n` });
  }
  return modules.get(variable);
}

function callingLocals(source, name, { variable, functions }) {
  return source.replace(new RegExp(`(?<![\\w.])${name}\\.(\\w+)`, 'g'), (access, member) =>
    functions.includes(member) ? `${variable}_${member}` : access,
  );
}

function withoutUnused(source) {
  const shorter = source.replace(FUNCTION, (definition, isLocal, name) => {
    const mentions = source.match(new RegExp(`\\b${name}\\b`, 'g')).length;
    // A module's function is named where its local is declared too.
    return mentions > (isLocal ? 1 : 2) ? definition : '';
  });
  return shorter === source ? source : withoutUnused(shorter);
}
