/* MTML's structs. */
#pragma once
#include <stdint.h>

typedef struct {
    char sbdf[32];
    uint32_t segment, bus, device, pciDeviceId, pciSubsystemId, busWidth;
    float pciMaxSpeed, pciCurSpeed;
    uint32_t pciMaxWidth, pciCurWidth, pciMaxGen, pciCurGen;
    int rsvd[6];
} PciInfo;

typedef struct { uint32_t version, bandWidth, linkNum, rsvd[4]; } MtLinkSpec;

/* Bit 0 virtCap, 1-3 virtRole, 4 mpcCap, 5-7 mpcType, 8 mtLinkCap. */
typedef struct { uint32_t bits, rsvd2; } DeviceProperty;

typedef struct { uint32_t id, coreCount; uint64_t memorySizeMB; char name[32]; uint32_t rsvd[10]; } MpcProfile;
