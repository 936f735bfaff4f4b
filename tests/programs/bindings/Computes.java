// Computes and sleeps between its OpenCL calls, and fails if it can see a thread of the recorder's.
import static org.lwjgl.opencl.CL10.*;

import java.util.List;
import org.lwjgl.opencl.*;

public class Computes {
    static volatile double prepared;

    static void prepare(long untilNs) {
        while (System.nanoTime() < untilNs) prepared = Math.sqrt(prepared + 1); // prepared here
    }

    public static void main(String[] arguments) throws Exception {
        int threads = Thread.activeCount();
        CL.create();
        CLPlatform platform = CLPlatform.getPlatforms().get(0);
        List<CLDevice> devices = platform.getDevices(CL_DEVICE_TYPE_ALL).subList(0, 1);
        CLContext context = CLContext.create(platform, devices, null);
        CLCommandQueue queue = clCreateCommandQueue(context, devices.get(0), 0, null);
        for (int step = 0; step < 10; step++) {
            prepare(System.nanoTime() + 80_000_000);
            Thread.sleep(50);
            clFinish(queue);
        }
        for (Thread thread : Thread.getAllStackTraces().keySet())
            if (thread.getName().equals("clscope")) System.exit(99);
        if (Thread.activeCount() != threads) System.exit(98);
    }
}
