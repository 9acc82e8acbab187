import type { Provider } from '@nestjs/common';

export const SERIAL_PROVIDERS: Provider[] = [];
