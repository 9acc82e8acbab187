import type { Provider } from '@nestjs/common';

export const CACHE_PROVIDERS: Provider[] = [];
