import { NestFactory } from '@nestjs/core';
import { Transport, type MicroserviceOptions } from '@nestjs/microservices';
import { AppModule } from './app.module.js';
import { setting } from './setting.js';

async function bootstrap(): Promise<void> {
  const app = await NestFactory.createMicroservice<MicroserviceOptions>(AppModule, {
    transport: Transport.RMQ,
    options: {
      urls: [setting('AMQP_URL')],
      queue: setting('QUEUE', 'article-views'),
      queueOptions: { durable: true },
      // The controller acknowledges each message itself, once it is counted.
      noAck: false,
      // Messages that are in flight together share one commit.
      prefetchCount: 1000,
    },
  });
  app.enableShutdownHooks();
  await app.listen();
}

void bootstrap();
