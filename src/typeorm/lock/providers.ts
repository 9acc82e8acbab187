import type { Provider } from '@nestjs/common';

export const LOCK_PROVIDERS: Provider[] = [];
