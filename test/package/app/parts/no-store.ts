import type { Part } from '../part.js';
import { handles } from '../shop.js';

export const part: Part = { imports: [handles('redis')] };
