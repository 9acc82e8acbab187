// The package is CommonJS, so Node needs telling that this folder is not.
import { writeFileSync } from 'node:fs';

writeFileSync('dist/esm/package.json', '{ "type": "module" }\n');
