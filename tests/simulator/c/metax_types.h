/* The layouts of mxsml's structs. */
#pragma once

typedef struct {
    unsigned deviceId;
    int type;
    char bdfId[32];
    unsigned gpuId, nodeId;
    char uuid[96];
    int brand, mode;
    char deviceName[32];
} DeviceInfo;

typedef struct { long visVramTotal, visVramUse, vramTotal, vramUse, xttTotal, xttUse; } MemoryInfo;
typedef struct { unsigned sramCE, sramUE, dramCE, dramUE, retiredPage; } EccErrorCount;
typedef struct { unsigned voltage, current, power; } BoardWay;
typedef struct { int unavailableCode; char unavailableReason[64]; } UnavailableReason;
typedef struct { int number; int deviceId[128]; } DeviceIds;
