#include "remote/credential_cache.h"

#include "base/clock.h"
#include "base/lock_guard.h"

/* Credentials are refreshed this long before they expire, or halfway there if that is later. */
constexpr time_t REFRESH_MARGIN_SECONDS = 300;
/* A failure is remembered this long, so that the threads that waited for it do not repeat it. */
constexpr int64_t FAILURE_LIFETIME_MS = 1000;

static void schedule_refresh(struct sm_credential_cache *cache)
{
    time_t expiry_time = cache->credentials.expiry_time;
    time_t half_remaining = (expiry_time - time(nullptr)) / 2;

    cache->refresh_time =
        expiry_time ? expiry_time - MIN(REFRESH_MARGIN_SECONDS, half_remaining) : 0;
}

static int fetch_credentials(const struct sm_credential_context *context,
                             struct sm_aws_credentials *credentials, struct sm_error *err)
{
    int found = sm_aws_credentials_find(context, credentials, err);

    if (found == 0)
        return sm_fail(err, EACCES,
                       "no AWS credentials were found; set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or give --no-sign-request to read a public bucket");
    if (found > 0 && credentials->expiry_time && credentials->expiry_time <= time(nullptr))
        return sm_fail(err, EACCES, "the AWS credentials have expired; renew them");
    return found < 0 ? -1 : 0;
}

static int refresh_if_due(struct sm_credential_cache *cache,
                          const struct sm_credential_context *context, struct sm_error *err)
{
    struct sm_aws_credentials fetched = {};

    if (cache->generation && (!cache->refresh_time || time(nullptr) < cache->refresh_time))
        return 0;
    if (!cache->failure_time_ms ||
        sm_get_monotonic_ms() - cache->failure_time_ms > FAILURE_LIFETIME_MS) {
        if (fetch_credentials(context, &fetched, &cache->failure) == 0) {
            sm_aws_credentials_free(&cache->credentials);
            cache->credentials = fetched;
            cache->generation++;
            cache->failure_time_ms = 0;
            schedule_refresh(cache);
            return 0;
        }
        sm_aws_credentials_free(&fetched);
        cache->failure_time_ms = cache->failure.code == ECANCELED ? 0 : sm_get_monotonic_ms();
    }
    if (time(nullptr) < cache->credentials.expiry_time) {
        schedule_refresh(cache);
        return 0;
    }
    /* ENOENT for a token file must not be mistaken for a missing object. */
    return sm_fail(err, cache->failure.code == ECANCELED ? ECANCELED : EACCES, "%s",
                   cache->failure.message);
}

int sm_credential_cache_sign(struct sm_credential_cache *cache,
                             const struct sm_credential_context *context,
                             const struct sm_sigv4_request *request, sm_string_list *headers,
                             uint64_t *generation, struct sm_error *err)
{
    SM_LOCK_GUARD(&cache->lock);
    if (refresh_if_due(cache, context, err) < 0)
        return -1;
    *generation = cache->generation;
    return sm_sigv4_sign_request(request, &cache->credentials, headers, err);
}

bool sm_credential_cache_invalidate(struct sm_credential_cache *cache, uint64_t generation)
{
    SM_LOCK_GUARD(&cache->lock);
    bool is_replaced = generation != cache->generation;
    bool is_temporary = cache->credentials.expiry_time != 0;
    if (is_temporary && !is_replaced)
        cache->refresh_time = 1;
    return is_replaced || is_temporary;
}
