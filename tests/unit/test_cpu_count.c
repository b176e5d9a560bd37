/* CPU quotas, read from a cgroup tree that the test lays out. */
#include "base/cpu_count.h"
#include "base/io.h"
#include "support/fixture.h"

static size_t cores_of(const char *membership)
{
    write_file("membership", sm_bytes_of(membership));
    return sm_get_quota_cpu_count("membership", "in");
}

static void the_tightest_ancestor_counts_in_v2(void **)
{
    assert_int_equal(sm_make_directories("in/jobs/a:1/step", 0700), 0);
    write_file("in/jobs/a:1/step/cpu.max", BYTES("max 100000\n"));
    assert_int_equal(cores_of("0::/jobs/a:1/step\n"), SIZE_MAX);
    write_file("in/jobs/a:1/cpu.max", BYTES("800000 100000\n"));
    assert_int_equal(cores_of("0::/jobs/a:1/step\n"), 8);
    write_file("in/jobs/cpu.max", BYTES("125000 50000\n"));
    assert_int_equal(cores_of("0::/jobs/a:1/step\n"), 3);
    assert_int_equal(cores_of("0::/\n"), SIZE_MAX);
    write_file("in/cpu.max", BYTES("1000 100000\n"));
    assert_int_equal(cores_of("0::/\n"), 1);
}

static void only_the_cpu_controller_counts_in_v1(void **)
{
    assert_int_equal(sm_make_directories("in/cpu/job", 0700), 0);
    write_file("in/cpu/job/cpu.cfs_period_us", BYTES("100000\n"));
    write_file("in/cpu/job/cpu.cfs_quota_us", BYTES("-1\n"));
    assert_int_equal(cores_of("4:cpu,cpuacct:/job\n"), SIZE_MAX);
    write_file("in/cpu/job/cpu.cfs_quota_us", BYTES("400000\n"));
    assert_int_equal(cores_of("5:memory:/\n4:cpuacct,cpu:/job\n0::/\n"), 4);
    assert_int_equal(cores_of("5:cpuset:/job\n4:cpu:/\nodd\n"), SIZE_MAX);

    write_file("in/cpu/cpu.cfs_period_us", BYTES("100000\n"));
    write_file("in/cpu/cpu.cfs_quota_us", BYTES("200000\n"));
    assert_int_equal(cores_of("4:cpu:/docker/as-the-host-names-it\n"), 2);
    assert_int_equal(sm_get_quota_cpu_count("no-such-file", "in"), SIZE_MAX);
}

int main()
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_tightest_ancestor_counts_in_v2),
        scratch_test(only_the_cpu_controller_counts_in_v1),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
