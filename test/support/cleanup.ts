import 'reflect-metadata';
import { Logger } from '@nestjs/common';

const steps: (() => unknown)[] = [];

/** Runs when the current test ends, last one first. */
export function onCleanup(step: () => unknown) {
  steps.push(step);
}

Logger.overrideLogger(false);

afterEach(async () => {
  const errors: unknown[] = [];
  for (const step of steps.splice(0).reverse()) {
    await Promise.resolve()
      .then(step)
      .catch((error) => errors.push(error));
  }
  if (errors.length > 0) throw errors[0];
});
