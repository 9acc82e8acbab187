import type { Provider } from '@nestjs/common';

export const INVENTORY_PROVIDERS: Provider[] = [];
