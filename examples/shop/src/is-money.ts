import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Matches } from 'class-validator';

/** An amount of money. It is text, because a float cannot hold 0.10. */
export function IsMoney(example: string): PropertyDecorator {
  return applyDecorators(
    ApiProperty({ example }),
    Matches(/^\d{1,7}(\.\d\d?)?$/, { message: `$property must be an amount as text, such as "${example}"` }),
  );
}
