/** The owner's token, and the short-lived ones that it issues: JWTs, so that a server stores none of them. */
import { createHash, hkdfSync, randomUUID, timingSafeEqual } from "node:crypto";
import { errors, jwtVerify, SignJWT } from "jose";
import * as v from "valibot";
import { integerBetween, validate } from "../../src/core/validate";
import { refuse } from "../../src/request/refuse";
import { RemoteStages } from "../../src/request/remote";
import { ModelId } from "../../src/request/schema";
import { ApiError } from "./api-error";

const DAY = 86_400;

const limitFields = {
  /** Stage jobs in all, in a minute, and unfinished at once. A plain clip takes two. */
  jobs: v.optional(integerBetween(1, 1e6), 100),
  jobsAMinute: v.optional(integerBetween(1, 1e6), 30),
  jobsAtOnce: v.optional(integerBetween(1, 1000), 2),
  /** The DiT's tokens times its passes, in one job. The default is a little over 832×480×81 in four steps. */
  work: v.optional(integerBetween(1, 1e9), 150_000),
  bodyBytes: v.optional(integerBetween(1, 2 ** 31), 2 ** 26),
  stages: v.optional(RemoteStages),
  models: v.optional(v.pipe(v.array(ModelId), v.maxLength(32))),
};

export const TokenRequest = v.strictObject({
  seconds: v.optional(integerBetween(1, DAY), 900),
  /** Tokens with one subject are one caller, so a renewed token still reaches that caller's jobs. */
  subject: v.optional(v.pipe(v.string("must be text"), v.minLength(1), v.maxLength(200))),
  ...limitFields,
});

const Claims = v.object({ sub: v.string(), jti: v.string(), exp: v.number(), limits: v.object(limitFields) });
type Visitor = v.InferOutput<typeof Claims>;

export interface Caller {
  id: string;
  /** Absent for the owner. */
  visitor?: Visitor;
}

const digestOf = (text: string): Buffer => createHash("sha256").update(text).digest();
const isSame = (given: string, secret: string): boolean => timingSafeEqual(digestOf(given), digestOf(secret));

/** `header` is a request's `Authorization`. */
function tokenIn(header: string | undefined): string {
  const token = /^Bearer +(\S+)$/i.exec(header ?? "")?.[1];
  if (token) return token;
  throw new ApiError(401, "unauthorized", "a token is missing. Send it as Authorization: Bearer TOKEN.");
}

export class Tokens {
  private readonly key: Uint8Array;

  constructor(
    private readonly main: string,
    private readonly metrics?: string,
  ) {
    for (const [flag, token] of Object.entries({ "--token": main, "--metrics-token": metrics })) {
      if (token !== undefined && !/^[!-~]+$/.test(token)) refuse(`${flag} must be text with no spaces.`);
    }
    this.key = new Uint8Array(hkdfSync("sha256", main, "", "tabreel visitor tokens", 32));
  }

  async issue(request: unknown): Promise<{ token: string; expiresAt: string }> {
    const { seconds, subject = randomUUID(), ...limits } = validate(TokenRequest, request, "invalid-request");
    const exp = Math.ceil(Date.now() / 1000) + seconds;
    const claims: Visitor = { sub: subject, jti: randomUUID(), exp, limits };
    const token = await new SignJWT(claims).setProtectedHeader({ alg: "HS256" }).sign(this.key);
    return { token, expiresAt: new Date(1000 * exp).toISOString() };
  }

  checkMetricsReader(header: string | undefined): void {
    if (this.metrics !== undefined && !isSame(tokenIn(header), this.metrics))
      throw new ApiError(401, "unauthorized", "the token is wrong.");
  }

  async callerOf(header: string | undefined): Promise<Caller> {
    const token = tokenIn(header);
    if (isSame(token, this.main)) return { id: "owner" };
    try {
      const visitor = v.parse(Claims, (await jwtVerify(token, this.key, { algorithms: ["HS256"] })).payload);
      return { id: `visitor:${digestOf(visitor.sub).toString("hex")}`, visitor };
    } catch (error) {
      const problem = error instanceof errors.JWTExpired ? "has expired" : "is wrong";
      throw new ApiError(401, "unauthorized", `the token ${problem}.`);
    }
  }
}
