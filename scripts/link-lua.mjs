// Redis has no `require`, so `require('lock.queue')` inlines src/lock/lua/lib/queue.lua. A script's modules are
// built anew at every call, and their tables and unused functions would cost it as much as its commands do. So the
// functions of a module that is bound as `local name = require(…)` become locals, and only those in use are kept.
// It does not parse Lua, so it refuses what it could get wrong.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const STRING = /'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"/.source;
const REQUIRE = /require\('(\w+)\.([\w-]+)'\)/g;
const BINDING = new RegExp(`^local (\\w+) = ${REQUIRE.source}\\n`, 'gm');
// StyLua indents all of a top-level function but its first line and its `end`.
const FUNCTION = /^(local )?function (\w+)\(.*\n(?:[ )].*\n|\n)*end\n/gm;

/** The source of a script with all that it requires. */
export function link(path) {
  const modules = new Map();
  const main = resolve(path, modules);
  const locals = [...modules.values()].flatMap(({ locals }) => locals);
  const twice = locals.find((name, at) => locals.indexOf(name) !== at);
  if (twice) throw new Error(`${path}: two modules or functions would both be named ${twice}`);
  return withoutUnused([...modules.values()].map(({ source }) => source).join('') + main);
}

function resolve(path, modules) {
  const bound = [];
  const source = withoutComments(path)
    .replace(BINDING, (_, name, folder, file) => {
      const module = load(folder, file, modules, true);
      bound.push([name, module]);
      return `local ${name} = ${module.variable}\n`;
    })
    .replace(REQUIRE, (call, folder, file) => {
      const { variable, functions } = load(folder, file, modules, false);
      if (functions.length > 0) throw new Error(`${path}: ${call} is both bound and used as a value`);
      return variable;
    });
  replaceInCode(source, '\\brequire\\b', () => {
    throw new Error(`${path}: a module must be named as require('folder.file')`);
  });
  return bound.reduce((text, [name, module]) => callingLocals(path, text, name, module), source);
}

function load(folder, file, modules, flatten) {
  const variable = `${folder}_${file.replaceAll('-', '_')}`;
  if (!modules.has(variable)) {
    const path = join('src', folder, 'lua/lib', `${file}.lua`);
    const body = resolve(path, modules);
    const [, name] = /^return (\w+)\n$(?![^])/m.exec(body) ?? [];
    const members = [...body.matchAll(new RegExp(`^function ${name}\\.(\\w+)`, 'gm'))];
    const module = { variable, functions: flatten ? members.map(([, member]) => member) : [] };
    const locals = [variable, ...module.functions.map((member) => `${variable}_${member}`)];
    const block = callingLocals(path, body, name, module).replace(/^return /m, `${variable} = `);
    modules.set(variable, { ...module, locals, source: `local ${locals.join(', ')}\ndo\n${block}end\n` });
  }
  return modules.get(variable);
}

function withoutComments(path) {
  const source = readFileSync(path, 'utf8');
  const bare = replaceInCode(source, '(?:--)?\\[=*\\[|[ ]*--(?!\\[=*\\[).*', (found) => {
    if (/^(--)?\[=*\[$/.test(found)) throw new Error(`${path}: use -- and quotes, not a long bracket`);
    return '';
  });
  return bare.replace(/^\n/gm, '');
}

function callingLocals(path, source, name, { variable, functions }) {
  if (functions.length === 0) return source;
  const tableKey = `(?<=[{,]\\s+)(?<!local [\\w, ]*)${name} = `;
  const notAUse = '\\w|[^.]\\.|:|^local |^return (?=\\w+$)';
  const mention = `(?<!${notAUse})(?!${tableKey})${name}\\b(?:\\.(\\w+))?`;
  return replaceInCode(source, mention, (access, member) => {
    // The table has lost its functions, and an inner variable of its name would get them.
    if (!member) throw new Error(`${path}: the name of a bound module may be used only as ${name}.name`);
    return functions.includes(member) ? `${variable}_${member}` : access;
  });
}

/** As `replace`, but it leaves strings alone. */
function replaceInCode(source, pattern, replacer) {
  return source.replace(
    new RegExp(`(${STRING})|${pattern}`, 'gm'),
    (found, string, group) => string ?? replacer(found, group),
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
