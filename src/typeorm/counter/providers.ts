import type { Provider } from '@nestjs/common';

export const COUNTER_PROVIDERS: Provider[] = [];
