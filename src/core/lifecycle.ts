import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { backgroundFailed } from './events.js';

const PHASES = ['drain', 'release', 'disconnect'] as const;

/** `drain` lets work in flight finish, `release` flushes buffers and frees what is held, `disconnect` closes. */
type ShutdownPhase = (typeof PHASES)[number];

/**
 * Orders the toolkit's shutdown, so that it does not depend on the order of the app's imports.
 * Nest calls this hook after its servers have answered their last request.
 */
@Injectable()
export class Lifecycle implements OnModuleInit, OnApplicationShutdown {
  private readonly steps: { phase: ShutdownPhase; step: () => unknown }[] = [];
  private readonly stopper = new AbortController();
  private readonly start = Promise.withResolvers<undefined>();
  private done?: Promise<void>;

  /** Resolves once Nest has made the app. One that fails before then is never closed, so nothing may run in it. */
  readonly started: Promise<void> = this.start.promise;

  /** Aborts when shutdown begins. */
  readonly stopping: AbortSignal = this.stopper.signal;

  constructor() {
    setMaxListeners(0, this.stopping);
  }

  /** Sleeps without keeping the process alive. Resolves to false as soon as shutdown begins. */
  pause(ms: number): Promise<boolean> {
    return sleep(ms, true, { signal: this.stopping, ref: false }).catch(() => false);
  }

  /** Steps of one phase run together. */
  onShutdown(phase: ShutdownPhase, step: () => unknown): void {
    this.steps.push({ phase, step });
  }

  onModuleInit(): void {
    this.start.resolve(undefined);
  }

  onApplicationShutdown(): Promise<void> {
    return (this.done ??= this.shutDown());
  }

  private async shutDown(): Promise<void> {
    this.stopper.abort();
    for (const current of PHASES) {
      const due = this.steps.filter(({ phase }) => phase === current);
      await Promise.all(
        due.map(async ({ step }) => {
          try {
            await step();
          } catch (error) {
            backgroundFailed({ task: `Shutdown (${current})`, error });
          }
        }),
      );
    }
  }
}
