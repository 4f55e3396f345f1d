import pg from 'pg';

const INT8_ARRAY = 1016;
const { INT8, NUMERIC } = pg.types.builtins;
const FLOAT8_ARRAY: number = 1022;

/** `pg` gives `bigint` and `numeric` as strings. Ours are ids and counts, far below 2^53. */
export const resultTypes: pg.TypeOverrides = new pg.TypeOverrides();
resultTypes.setTypeParser(INT8, Number);
resultTypes.setTypeParser(NUMERIC, Number);
resultTypes.setTypeParser(INT8_ARRAY, pg.types.getTypeParser(FLOAT8_ARRAY));
