import { NestFactory } from '@nestjs/core';
import { DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { AppModule } from './app.module.js';
import { USER_HEADER } from './auth/auth.guard.js';

async function bootstrap(): Promise<void> {
  const app = await NestFactory.create(AppModule, { logger: ['warn', 'error'] });
  // On SIGTERM, the toolkit flushes its counters and releases its locks.
  app.enableShutdownHooks();

  const document = new DocumentBuilder()
    .setTitle('Shop')
    .addApiKey({ type: 'apiKey', in: 'header', name: USER_HEADER }, USER_HEADER)
    .build();
  SwaggerModule.setup('docs', app, () => SwaggerModule.createDocument(app, document));

  await app.listen(process.env.PORT ?? 3000, process.env.HOST ?? '127.0.0.1');
  console.log(`Swagger UI is at ${await app.getUrl()}/docs`);
}

void bootstrap();
