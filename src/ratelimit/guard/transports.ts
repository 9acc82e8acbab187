import type { ExecutionContext } from '@nestjs/common';
import type { RedisToolkitError } from '../../core/errors.js';
import { graphqlError } from './graphql-error.js';

/** Express's response, Fastify's reply, or Node's own response. */
export interface Response {
  headersSent?: boolean;
  setHeader?(name: string, value: string): unknown;
  header?(name: string, value: string): unknown;
}

interface Request {
  user?: unknown;
  ip?: string;
  socket?: { remoteAddress?: string };
  res?: Response;
  /** Node's own request, which is the one that Nest middleware sees on Fastify. */
  raw?: Request;
  /** What graphql-ws knows of a subscription's connection. */
  extra?: { user?: unknown; request?: Request };
}

interface GraphqlContext {
  user?: unknown;
  req?: Request;
  request?: Request;
  res?: Response;
  reply?: Response & { request?: Request };
}

/** A client of Socket.IO or of ws. */
interface Client {
  user?: unknown;
  data?: { user?: unknown };
  request?: Request;
  handshake?: { user?: unknown; address?: string };
  _socket?: { remoteAddress?: string };
}

/** Where a kind of handler keeps what a guard needs. Users and addresses never come from a client's payload. */
export interface Transport {
  request(context: ExecutionContext): unknown;
  user(context: ExecutionContext): unknown;
  /** Missing where callers have no address, as behind a broker. */
  ip?(context: ExecutionContext): string | undefined;
  response?(context: ExecutionContext): Response | undefined;
  /** The error in the form that this transport passes on to its client. */
  error(error: RedisToolkitError): Error | Promise<Error>;
}

const httpRequest = (context: ExecutionContext): Request => context.getArgByIndex(0);
const client = (context: ExecutionContext): Client => context.getArgByIndex(0);
const graphqlContext = (context: ExecutionContext): GraphqlContext =>
  context.getArgs<GraphqlContext[]>().at(-2) ?? {};

function graphqlRequest(context: ExecutionContext): Request | undefined {
  const { req, request, reply } = graphqlContext(context);
  return req ?? request ?? reply?.request;
}

const userOf = (request?: Request): unknown => request?.user ?? request?.raw?.user ?? request?.extra?.user;

// `ip` honours the adapter's own proxy trust.
const ipOf = (request?: Request): string | undefined =>
  request?.ip ?? (request?.extra?.request ?? request)?.socket?.remoteAddress;

const bodyOf = (error: RedisToolkitError): object => ({
  status: 'error',
  ...(error.getResponse() as object),
});

const http: Transport = {
  request: httpRequest,
  user: (context) => userOf(httpRequest(context)),
  ip: (context) => ipOf(httpRequest(context)),
  response: (context) => context.getArgByIndex(1),
  error: (error) => error,
};

const graphql: Transport = {
  request: (context) => graphqlRequest(context) ?? graphqlContext(context),
  user: (context) => userOf(graphqlRequest(context)) ?? graphqlContext(context).user,
  ip: (context) => ipOf(graphqlRequest(context)),
  response(context) {
    const { res, reply } = graphqlContext(context);
    return res ?? reply ?? graphqlRequest(context)?.res;
  },
  error: graphqlError,
};

const ws: Transport = {
  request: client,
  user(context) {
    const { user, data, request, handshake } = client(context);
    return data?.user ?? user ?? request?.user ?? handshake?.user;
  },
  ip: (context) => client(context).handshake?.address ?? client(context)._socket?.remoteAddress,
  async error(error) {
    // Here and below, the `try` lets a bundler go on when the app does not have the package.
    try {
      return new (await import('@nestjs/websockets')).WsException(bodyOf(error));
    } catch {
      return error;
    }
  },
};

const rpc: Transport = {
  request: (context) => context.getArgByIndex<unknown>(0),
  user: (context) => context.getArgByIndex<{ user?: unknown } | undefined>(1)?.user,
  async error(error) {
    try {
      return new (await import('@nestjs/microservices')).RpcException(bodyOf(error));
    } catch {
      return error;
    }
  },
};

const TRANSPORTS: Partial<Record<string, Transport>> = { http, graphql, ws, rpc };

/** A kind of handler that another package adds has no user or address that is known to be safe. */
const other: Transport = { request: httpRequest, user: () => undefined, error: (error) => error };

export function transportOf(context: ExecutionContext): Transport {
  return TRANSPORTS[context.getType()] ?? other;
}
