import { metrics, trace, type MeterProvider, type TracerProvider } from '@opentelemetry/api';
import { IsBoolean } from 'class-validator';
import { checkOptions, Is } from '../../core/options.js';
import { recordMetrics } from './metrics.js';
import { recordSpans } from './spans.js';

const SCOPE = 'nestjs-redis-toolkit';

/** Options of `instrumentRedisToolkit`. */
export interface InstrumentationOptions {
  /** Default `true`. */
  metrics?: boolean;
  /** Default `true`. */
  spans?: boolean;
  /** Default: the global one, which must be registered by now. */
  meterProvider?: MeterProvider;
  /** Default: the global one. */
  tracerProvider?: TracerProvider;
}

class InstrumentationSchema {
  @IsBoolean()
  metrics = true;

  @IsBoolean()
  spans = true;

  @Is('a MeterProvider', (value) => 'getMeter' in (Object(value) as object))
  meterProvider: MeterProvider = metrics.getMeterProvider();

  @Is('a TracerProvider', (value) => 'getTracer' in (Object(value) as object))
  tracerProvider: TracerProvider = trace.getTracerProvider();
}

let stopCurrent: (() => void) | undefined;

/**
 * Records metrics and spans for every app in this process, until the returned function is called.
 * A second call replaces the first, so that nothing is counted twice.
 */
export function instrumentRedisToolkit(options: InstrumentationOptions = {}): () => void {
  const checked = checkOptions(InstrumentationSchema, options, 'instrumentRedisToolkit');
  stopCurrent?.();
  const stops = [
    ...(checked.metrics ? recordMetrics(checked.meterProvider.getMeter(SCOPE)) : []),
    ...(checked.spans ? [recordSpans(checked.tracerProvider.getTracer(SCOPE))] : []),
  ];
  return (stopCurrent = () => {
    for (const stop of stops) stop();
  });
}
