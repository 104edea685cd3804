// An extension that sets up tracing with its own copy of the API, and writes each span to spans.jsonl.
import { appendFileSync } from "node:fs";
import { trace } from "@opentelemetry/api";
import { BasicTracerProvider, NoopSpanProcessor, type ReadableSpan } from "@opentelemetry/sdk-trace-base";

export default function tracing() {
  const processor = Object.assign(new NoopSpanProcessor(), {
    onEnd(span: ReadableSpan) {
      const { name, attributes, parentSpanContext } = span;
      const record = { name, attributes, id: span.spanContext().spanId, parent: parentSpanContext?.spanId };
      appendFileSync("spans.jsonl", `${JSON.stringify(record)}\n`);
    },
  });
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [processor] }));
}
