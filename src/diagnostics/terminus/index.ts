export { RedisToolkitHealthIndicator, type HealthCheckOptions } from './health-indicator.js';
