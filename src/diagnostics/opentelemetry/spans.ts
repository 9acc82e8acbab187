import { SpanKind, SpanStatusCode, trace, type Tracer } from '@opentelemetry/api';
import { onEvent } from '../on-event.js';
import { errorType } from './error-type.js';

/**
 * One span for each caller's part in an exchange with Redis. A batch serves many traces, so a span for the
 * batch would show in one of them only.
 */
export function recordSpans(tracer: Tracer): () => void {
  return onEvent('script-called', ({ script, result }) => {
    // Renewals, flushes and polls would each start a trace of their own.
    if (!trace.getActiveSpan()?.isRecording()) return;
    const attributes = { 'db.system.name': 'redis', 'db.stored_procedure.name': script };
    const span = tracer.startSpan(script, { kind: SpanKind.CLIENT, attributes });
    result.then(
      () => span.end(),
      (error: unknown) =>
        span.setAttributes(errorType(error)).setStatus({ code: SpanStatusCode.ERROR }).end(),
    );
  });
}
