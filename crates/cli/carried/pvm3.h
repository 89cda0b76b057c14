/* PVM 3.4's interface for C and C++, on muster. Link with -lpvm3.
 *
 * Its numbers and layouts are those of PVM 3.4.6, so a program built against either header runs on
 * either library. */
#ifndef _PVM3_H_
#define _PVM3_H_

#include <stdio.h>
#include <sys/time.h>

#define PVM_VER "3.4.6"
#define PVM_MAJOR_VERSION 3
#define PVM_MINOR_VERSION 4
#define PVM_PATCH_VERSION 6

/* What calls return. Every failure is negative. */
#define PvmOk 0
#define PvmBadParam (-2)
#define PvmMismatch (-3)
#define PvmOverflow (-4)
#define PvmNoData (-5)
#define PvmNoHost (-6)
#define PvmNoFile (-7)
#define PvmDenied (-8)
#define PvmNoMem (-10)
#define PvmBadMsg (-12)
#define PvmSysErr (-14)
#define PvmNoBuf (-15)
#define PvmNoSuchBuf (-16)
#define PvmNullGroup (-17)
#define PvmDupGroup (-18)
#define PvmNoGroup (-19)
#define PvmNotInGroup (-20)
#define PvmNoInst (-21)
#define PvmHostFail (-22)
#define PvmNoParent (-23)
#define PvmNotImpl (-24)
#define PvmDSysErr (-25)
#define PvmBadVersion (-26)
#define PvmOutOfRes (-27)
#define PvmDupHost (-28)
#define PvmCantStart (-29)
#define PvmAlready (-30)
#define PvmNoTask (-31)
#define PvmNotFound (-32)
#define PvmExists (-33)
#define PvmHostrNMstr (-34)
#define PvmParentNotSet (-35)
#define PvmIPLoopback (-36)
/* PVM 3.3's names. */
#define PvmNoEntry PvmNotFound
#define PvmDupEntry PvmDenied

/* A buffer's encoding. */
#define PvmDataDefault 0
#define PvmDataRaw 1
#define PvmDataInPlace 2
#define PvmDataTrace 4
#define PvmDataFoo PvmDataDefault

/* The type of an array's elements. */
#define PVM_STR 0
#define PVM_BYTE 1
#define PVM_SHORT 2
#define PVM_INT 3
#define PVM_FLOAT 4
#define PVM_CPLX 5
#define PVM_DOUBLE 6
#define PVM_DCPLX 7
#define PVM_LONG 8
#define PVM_USHORT 9
#define PVM_UINT 10
#define PVM_ULONG 11

/* The flags of pvm_spawn. */
#define PvmTaskDefault 0
#define PvmTaskHost 1
#define PvmTaskArch 2
#define PvmTaskDebug 4
#define PvmTaskTrace 8
#define PvmMppFront 16
#define PvmHostCompl 32
#define PvmNoSpawnParent 64

/* The events of pvm_notify, and the flag that withdraws a request. */
#define PvmTaskExit 1
#define PvmHostDelete 2
#define PvmHostAdd 3
#define PvmRouteAdd 4
#define PvmRouteDelete 5
#define PvmNotifyCancel 256

/* The options of pvm_getopt and pvm_setopt. */
#define PvmRoute 1
#define PvmDebugMask 2
#define PvmAutoErr 3
#define PvmOutputTid 4
#define PvmOutputCode 5
#define PvmTraceTid 6
#define PvmTraceCode 7
#define PvmTraceBuffer 8
#define PvmTraceOptions 9
#define PvmFragSize 10
#define PvmResvTids 11
#define PvmSelfOutputTid 12
#define PvmSelfOutputCode 13
#define PvmSelfTraceTid 14
#define PvmSelfTraceCode 15
#define PvmSelfTraceBuffer 16
#define PvmSelfTraceOptions 17
#define PvmShowTids 18
#define PvmPollType 19
#define PvmPollTime 20
#define PvmOutputContext 21
#define PvmTraceContext 22
#define PvmSelfOutputContext 23
#define PvmSelfTraceContext 24
#define PvmNoReset 25

/* The values of PvmRoute, PvmTraceOptions and PvmPollType. */
#define PvmDontRoute 1
#define PvmAllowDirect 2
#define PvmRouteDirect 3
#define PvmTraceFull 1
#define PvmTraceTime 2
#define PvmTraceCount 3
#define PvmPollConstant 1
#define PvmPollSleep 2

/* Whose trace mask is meant. */
#define PvmTaskSelf 0
#define PvmTaskChild 1

/* The context that the first task starts in. */
#define PvmBaseContext 0

/* The flags of the mailbox calls. An index may ride in the bits above them. */
#define PvmMboxDefault 0
#define PvmMboxPersistent 1
#define PvmMboxMultiInstance 2
#define PvmMboxOverWritable 4
#define PvmMboxFirstAvail 8
#define PvmMboxReadAndDelete 16
#define PvmMboxWaitForInfo 32
#define PvmMboxMaxFlag 512
#define PvmMboxDirectIndexShift 10
#define PvmMboxMaxDirectIndex 0x200000u
#define PvmMboxDirectIndexOf(flags) (((unsigned)(flags) >> PvmMboxDirectIndexShift) % PvmMboxMaxDirectIndex)
#define PvmMboxDirectIndex(index)                                                                                      \
    ((unsigned)(index) < PvmMboxMaxDirectIndex                                                                         \
         ? (int)(index) << PvmMboxDirectIndexShift                                                                     \
         : (fprintf(stderr, "%d is no index for a mailbox\n", (int)(index)), 0))

/* The mailboxes that PVM keeps for itself. */
#define PVMNORESETCLASS "###_PVM_NO_RESET_###"
#define PVMHOSTERCLASS "###_PVM_HOSTER_###"
#define PVMTASKERCLASS "###_PVM_TASKER_###"
#define PVMTRACERCLASS "###_PVM_TRACER_###"
#define PVMRMCLASS "###_PVM_RM_###"

struct pvmhostinfo {
    int hi_tid;
    char *hi_name;
    char *hi_arch;
    int hi_speed;
    int hi_dsig; /* Equal on hosts whose data have the same format. */
};

struct pvmtaskinfo {
    int ti_tid;
    int ti_ptid; /* Its parent. */
    int ti_host; /* Its host's hi_tid. */
    int ti_flag;
    char *ti_a_out; /* The name that it was spawned by. */
    int ti_pid;
};

/* A message's envelope. */
struct pvmminfo {
    int len;
    int ctx;
    int tag;
    int wid;
    int enc;
    int crc;
    int src;
    int dst;
};

/* Each array has mi_nentries elements. */
struct pvmmboxinfo {
    char *mi_name;
    int mi_nentries;
    int *mi_indices;
    int *mi_owners;
    int *mi_flags;
};

/* Old programs declare their own functions with this. */
#undef __ProtoGlarp__
#define __ProtoGlarp__(parameters) parameters

#ifdef __cplusplus
extern "C" {
#endif

/* Parameters have no names, since a program's macros could replace them. */

/* Tasks. */
int pvm_mytid(void);
int pvm_exit(void);
int pvm_parent(void);
int pvm_siblings(int **);
int pvm_spawn(const char *, char **, int, const char *, int, int *);
int pvm_export(const char *);
int pvm_unexport(const char *);
int pvm_catchout(FILE *);
int pvm_kill(int);
int pvm_sendsig(int, int);
int pvm_pstat(int);
int pvm_tasks(int, int *, struct pvmtaskinfo **);
int pvm_notify(int, int, int, int *);
int pvm_getnoresets(int **, int *);

/* Hosts. */
int pvm_config(int *, int *, struct pvmhostinfo **);
int pvm_addhosts(char **, int, int *);
int pvm_delhosts(char **, int, int *);
int pvm_mstat(const char *);
int pvm_tidtohost(int);
int pvm_archcode(const char *);
int pvm_hostsync(int, struct timeval *, struct timeval *);
int pvm_start_pvmd(int, char **, int);
int pvm_halt(void);

/* Options and errors. */
extern int pvm_errno;
int pvm_getopt(int);
int pvm_setopt(int, int);
int pvm_advise(int);
int pvm_serror(int);
int pvm_gettmask(int, char *);
int pvm_settmask(int, char *);
int pvm_perror(const char *);
char *pvm_strerror(void);
char *pvm_version(void);
int pvm_getfds(int **);
char *pvmgetrsh(void);
char *pvmgettmp(void);

/* Buffers. */
int pvm_initsend(int);
int pvm_mkbuf(int);
int pvm_freebuf(int);
int pvm_getsbuf(void);
int pvm_setsbuf(int);
int pvm_getrbuf(void);
int pvm_setrbuf(int);
int pvm_bufinfo(int, int *, int *, int *);
int pvm_getminfo(int, struct pvmminfo *);
int pvm_setminfo(int, struct pvmminfo *);
int pvm_getmwid(int);
int pvm_setmwid(int, int);

/* Packing: an array, how many of its elements, and the stride between them. */
int pvm_pkbyte(char *, int, int);
int pvm_pkshort(short *, int, int);
int pvm_pkushort(unsigned short *, int, int);
int pvm_pkint(int *, int, int);
int pvm_pkuint(unsigned int *, int, int);
int pvm_pklong(long *, int, int);
int pvm_pkulong(unsigned long *, int, int);
int pvm_pkfloat(float *, int, int);
int pvm_pkdouble(double *, int, int);
int pvm_pkcplx(float *, int, int);
int pvm_pkdcplx(double *, int, int);
int pvm_pkstr(const char *);
int pvm_pkmesg(int);
int pvm_pkmesgbody(int);
int pvm_packf(const char *, ...);

int pvm_upkbyte(char *, int, int);
int pvm_upkshort(short *, int, int);
int pvm_upkushort(unsigned short *, int, int);
int pvm_upkint(int *, int, int);
int pvm_upkuint(unsigned int *, int, int);
int pvm_upklong(long *, int, int);
int pvm_upkulong(unsigned long *, int, int);
int pvm_upkfloat(float *, int, int);
int pvm_upkdouble(double *, int, int);
int pvm_upkcplx(float *, int, int);
int pvm_upkdcplx(double *, int, int);
int pvm_upkstr(char *);
int pvm_upkmesg(void);
int pvm_unpackf(const char *, ...);

/* Messages. In a receive, a task or a tag of -1 matches any. */
int pvm_send(int, int);
int pvm_mcast(int *, int, int);
int pvm_psend(int, int, void *, int, int);
int pvm_recv(int, int);
int pvm_nrecv(int, int);
int pvm_trecv(int, int, struct timeval *);
int pvm_probe(int, int);
int pvm_precv(int, int, void *, int, int, int *, int *, int *);
int (*pvm_recvf(int (*)(int, int, int)))(int, int, int);
int pvm_addmhf(int, int, int, int (*)(int));
int pvm_delmhf(int);

/* Contexts. */
int pvm_newcontext(void);
int pvm_freecontext(int);
int pvm_getcontext(void);
int pvm_setcontext(int);

/* Groups. */
int pvm_joingroup(const char *);
int pvm_lvgroup(const char *);
int pvm_freezegroup(const char *, int);
int pvm_gsize(const char *);
int pvm_gettid(const char *, int);
int pvm_getinst(const char *, int);
int pvm_barrier(const char *, int);
int pvm_bcast(const char *, int);
int pvm_gather(void *, void *, int, int, int, const char *, int);
int pvm_scatter(void *, void *, int, int, int, const char *, int);
int pvm_reduce(void (*)(int *, void *, void *, int *, int *), void *, int, int, int, const char *, int);
void PvmMax(int *, void *, void *, int *, int *);
void PvmMin(int *, void *, void *, int *, int *);
void PvmSum(int *, void *, void *, int *, int *);
void PvmProduct(int *, void *, void *, int *, int *);

/* Mailboxes, and PVM 3.3's table of numbers. */
int pvm_putinfo(const char *, int, int);
int pvm_recvinfo(const char *, int, int);
int pvm_delinfo(const char *, int, int);
int pvm_getmboxinfo(const char *, int *, struct pvmmboxinfo **);
int pvm_insert(const char *, int, int);
int pvm_lookup(const char *, int, int *);
int pvm_delete(const char *, int);

/* Hooks into PVM's daemon, which muster does not have. */
int pvm_reg_hoster(void);
int pvm_reg_rm(struct pvmhostinfo **);
int pvm_reg_tasker(void);
int pvm_reg_tracer(int, int, int, int, char *, int, int);
int pvm_tickle(int, int *, int *, int *);

#ifdef __cplusplus
}
#endif

#endif
