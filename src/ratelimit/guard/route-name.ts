import { createHash } from 'node:crypto';
import type { ExecutionContext } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';

// Nest's metadata keys, spelled out because most belong to optional packages.
const CLASS_ADDRESS = ['path', 'host', '__version__', 'port', 'graphql:resolver_type'];
const HANDLER_ADDRESS = [
  'path',
  'method',
  '__version__',
  'message',
  'microservices:pattern',
  'graphql:resolver_type',
  'graphql:resolver_name',
];
const GATEWAY_OPTIONS = 'websockets:gateway_options';
const MODULE_PATH = '__module_path__';

/**
 * Names a handler by where it is served, so the name is the same in every process and release. A class's name
 * alone would not do: two controllers may share one, and `mixin` makes up a new one at each start.
 */
export function routeName(context: ExecutionContext, modules: ModulesContainer): string {
  const [owner, handler] = [context.getClass(), context.getHandler()];
  const module = [...modules.values()].find(
    ({ controllers, providers }) => controllers.has(owner) || providers.has(owner),
  )?.metatype;
  const gateway = metadata(GATEWAY_OPTIONS, owner) as { namespace?: unknown; path?: unknown } | undefined;
  const address = [
    CLASS_ADDRESS.map((key) => metadata(key, owner)),
    HANDLER_ADDRESS.map((key) => metadata(key, handler)),
    [gateway?.namespace, gateway?.path],
    module && metadata(MODULE_PATH + modules.applicationId, module),
    // Only an HTTP address is sure to have one handler; several may take one event.
    context.getType() === 'http' ? [] : [module?.name, owner.name],
  ];
  const text = JSON.stringify(address, (_, value: unknown) =>
    value instanceof RegExp || typeof value === 'symbol' ? value.toString() : value,
  );
  return `${handler.name}.${createHash('sha256').update(text).digest('base64url').slice(0, 10)}`;
}

function metadata(key: string, target: object): unknown {
  return Reflect.getMetadata(key, target);
}
